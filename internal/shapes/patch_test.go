package shapes

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestMalformedPatches(t *testing.T) {
	const begin, update = beginPatch + "\n", beginPatch + "\n*** Update File: a\n"
	for patch, want := range map[string]string{
		"":                                            "bad-patch : the patch ends early: expected `*** Begin Patch`",
		"--- a/f\n+++ b/f\n":                          "bad-patch : line 1: expected `*** Begin Patch`",
		begin + endPatch:                              "bad-patch : line 2: expected `*** Update File: PATH`",
		begin + "*** Update File: \n-a\n":             "bad-patch : line 2",
		begin + "*** Add File: a\n+x\n\n+y\n":         "bad-patch : line 4: expected `+`",
		begin + "*** Delete File: a\n-x\n":            "bad-patch : line 3",
		update + "-a\n+cut sho":                       "bad-patch : the patch ends early: expected `*** End Patch`",
		update + endPatch:                             "bad-patch : line 3: expected a hunk",
		update + "@@\n" + endPatch:                    "bad-patch : line 4: expected the lines of a hunk",
		update + "@@\nfunc\n":                         "bad-patch : line 4: expected a space",
		update + "-a\n@@func\n-b\n":                   "bad-patch : line 4: expected `@@` alone",
		update + "-a\n*** Move to: b\n":               "bad-patch : line 4",
		update + "-a\n" + endPatch + "\n" + update:    "bad-patch : line 5: expected nothing after",
		update + strings.Repeat("@@\n-a\n", 1001):     "too-large",
		update + strings.Repeat("@@ a\n", 9):          "too-large",
		begin + strings.Repeat(deleteFile+"a\n", 201): "too-large",
	} {
		_, err := parsePatch(patch)
		wantRefusal(t, err, want)
	}
}

// FuzzPatch holds the parser to refusing cleanly, and a patch that it takes to
// keeping what no hunk mentions: the encoding, the line endings and the mark.
func FuzzPatch(f *testing.F) {
	f.Add("*** Update File: a\n@@ f\n x\n-y\n+z\n", "f\nx\ny\n")
	f.Add("*** Update File: a\r\n*** Move to: b\r\n@@ A\r\n@@ f\r\n-x\r\n\r\n@@\r\n+y\r\n*** End of File\r\n", "\uFEFFA\r\n  f\r\nx \r\n\r\nz")
	f.Add("*** Add File: a\n+x\n+\n*** Delete File: b\n*** Update File: c\n@@ gone\n+x\n", "")
	f.Fuzz(func(t *testing.T, body, file string) {
		if !utf8.ValidString(body) || !utf8.ValidString(file) {
			t.Skip("neither arguments nor files get this far")
		}
		refused := func(err error) bool {
			if _, ok := errors.AsType[*Refusal](err); err != nil && !ok {
				t.Fatalf("%v is no refusal", err)
			}
			return err != nil
		}
		changes, err := parsePatch(beginPatch + "\n" + body + endPatch)
		if refused(err) {
			changes = nil
		}
		if rewrite, err := parseDiff(body); !refused(err) {
			changes = append(changes, change{rewrite: rewrite})
		}
		_, err = parseCreation(body)
		refused(err)

		for _, c := range changes {
			if c.action != update {
				continue
			}
			after, err := c.rewrite(file)
			switch allCRLF := func(s string) bool { return strings.Count(s, "\n") == strings.Count(s, "\r\n") }; {
			case refused(err):
			case !utf8.ValidString(after):
				t.Errorf("%q is not UTF-8", after)
			case strings.HasPrefix(file, byteOrderMark) && !strings.HasPrefix(after, byteOrderMark):
				t.Errorf("%q lost its mark", after)
			case strings.Contains(file, "\n") && allCRLF(file) && !allCRLF(after):
				t.Errorf("%q gained a bare newline", after)
			case !strings.Contains(body, "+") && !strings.Contains(body, "-") && after != file:
				t.Errorf("a patch of context alone left %q", after)
			}
		}
	})
}

package shapes

import (
	"cmp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestEditsOfOneFile(t *testing.T) {
	type call struct {
		shape Shape
		args  object
	}
	edit := func(old, replacement string, all bool) call {
		return call{Edit, object{"file_path": "/p/f", "old_string": old, "new_string": replacement, "replace_all": all}}
	}
	editor := func(command string, args object) call {
		args["command"], args["path"] = command, "/p/f"
		return call{TextEditor, args}
	}
	insert := func(line any, text string) call {
		return editor("insert", object{"insert_line": line, "insert_text": text})
	}
	diff := func(diff string) call {
		return call{ApplyPatch, object{"operation": object{"type": "update_file", "path": "/p/f", "diff": diff}}}
	}
	for _, c := range []struct {
		name, before   string
		call           call
		after, refusal string
	}{
		{name: "dollars are literal", before: "a b", call: edit("b", "$& $1 $$", false), after: "a $& $1 $$"},
		{name: "newline stands for CRLF", before: "a\r\nb\r\nc", call: edit("a\nb", "x\ny\nz", false), after: "x\r\ny\r\nz\r\nc"},
		{name: "mixed endings stay", before: "a\r\nb\nc\r\nd\n", call: edit("a\nb\nc", "a\nB\nc", false), after: "a\r\nB\nc\r\nd\n"},
		{name: "CR spelt out is literal", before: "a\r\nb\r\n", call: edit("\r\n", "\n", true), after: "a\nb\n"},
		{name: "replace all", before: "x\r\nx\nx", call: edit("x", "y\nz", true), after: "y\r\nz\r\ny\nz\ny\nz"},
		{name: "fill an empty file", before: "", call: edit("", "new", false), after: "new"},
		{name: "a real U+FFFD", before: "\uFFFD a", call: edit("a", "b", false), after: "\uFFFD b"},
		{name: "Latin-1", before: "caf\xe9 a", call: edit(" a", " b", false), refusal: "not-utf8 /file_path: /p/f: is not valid UTF-8"},
		{name: "several", before: "x\ny\nx x\n", call: edit("x", "z", false), refusal: "several-matches /old_string: /p/f: the text occurs 3 times, at lines 1 and 3;"},
		{name: "overlapping", before: "aaa", call: edit("aa", "b", false), refusal: "several-matches /old_string: /p/f: the text occurs 2 times, in line 1;"},
		{name: "countless", before: strings.Repeat("x\n", 5000), call: edit("x", "y", false), refusal: "several-matches /old_string: /p/f: the text occurs at least 1000 times, at lines 1, 2,"},
		{name: "indented otherwise", before: "a\n\tb\n", call: edit("  b", "c", true), refusal: "no-match /old_string: /p/f: the text does not occur, though at line 2"},
		{name: "no change", before: "a", call: edit("a", "a", false), refusal: "wrong-value /new_string"},
		{name: "empty old text", before: "a", call: edit("", "b", false), refusal: "file-exists /file_path"},
		{name: "vast result", before: strings.Repeat("x", 1<<16), call: edit("x", strings.Repeat("y", 1<<20), true), refusal: "file-too-large"},
		{name: "too large only as JSON", before: "a" + strings.Repeat("\n", 3<<20), call: edit("a", "b", false), refusal: "file-too-large"},

		{name: "no new_str deletes", before: "a b", call: editor("str_replace", object{"old_str": " b"}), after: "a"},
		{name: "create replaces", before: "a", call: editor("create", object{"file_text": "b\r\n"}), after: "b\r\n"},
		{name: "insert first, after the mark", before: "\uFEFFa\r\n", call: insert(0, "x\ny\n"), after: "\uFEFFx\r\ny\r\na\r\n"},
		{name: "insert last", before: "a\n", call: insert(1, "x"), after: "a\nx\n"},
		{name: "insert with no final newline", before: "a\r\nb", call: insert(2, "x\n"), after: "a\r\nb\r\nx"},
		{name: "insert past the end", before: "a\n", call: insert(1e30, "x"), refusal: "no-such-line /insert_line: /p/f: the file has 1 line,"},
		{name: "another command's key", before: "a", call: editor("str_replace", object{"old_str": "a", "file_text": "b"}), refusal: "unknown-key /file_text"},
		{name: "a key short", before: "a", call: editor("insert", object{"insert_line": 0, "new_str": "b"}), refusal: "missing-key /insert_text"},
		{name: "empty old_str", before: "a", call: editor("str_replace", object{"old_str": ""}), refusal: "wrong-value /old_str"},

		{name: "first match", before: "x\nx\n", call: diff("-x\n+y"), after: "y\nx\n"},
		{name: "first match after the anchor", before: "x\nf\nx\nx\n", call: diff("@@ f\n-x\n+y"), after: "x\nf\ny\nx\n"},
		{name: "nested anchors", before: "A\n f\n x\nB\n f\n x\n", call: diff("@@ B\n@@ f\n- x\n+ y"), after: "A\n f\n x\nB\n f\n y\n"},
		{name: "end of file", before: "x\nx\n", call: diff("-x\n+y\n*** End of File"), after: "x\ny\n"},
		{name: "context keeps its own space", before: "\ta  \nb\n", call: diff(" a\n-b\n+c"), after: "\ta  \nc\n"},
		{name: "patch with mixed endings", before: "a\r\nb\nc\r\n", call: diff("-a\n+A\n b\n-c\n+C\n+D"), after: "A\r\nb\nC\r\nD\r\n"},
		{name: "mark not repeated", before: "\uFEFFa\nb", call: diff("-a\n+A"), after: "\uFEFFA\nb"},
		{name: "mark repeated", before: "\uFEFFa\nb", call: diff("-\uFEFFa\n+\uFEFFA"), after: "\uFEFFA\nb"},
		{name: "unified header", before: "a\nb\n", call: diff("@@ -2 +2 @@\r\n-b\r\n+c\r\n*** End Patch\r\n"), after: "a\nc\n"},
		{name: "lost anchor, several places", before: "x\nx\n", call: diff("@@ f\n-x\n+y"), refusal: "several-matches /operation/diff: /p/f: the anchor of the hunk at line 1 of the patch is not in the file, and its lines occur 2 times, at lines 1 and 2"},
		{name: "second hunk fails", before: "a\nb\n", call: diff("-a\n+A\n@@\n-c"), refusal: "no-match /operation/diff: /p/f: the hunk at line 3 of the patch does not match"},
		{name: "hunks out of order", before: "a\nb\n", call: diff("-b\n@@\n-a"), refusal: "no-match /operation/diff: /p/f: the hunk at line 2 of the patch matches at line 1,"},
		{name: "second file in a diff", before: "a\n", call: diff("-a\n*** Update File: g\n-b"), refusal: "bad-patch /operation/diff: line 2"},
		{name: "neither form", call: call{ApplyPatch, object{}}, refusal: "missing-key /input"},
		{name: "both forms", call: call{ApplyPatch, object{"input": "", "operation": object{}}}, refusal: "unknown-key /operation"},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := &disk{files: map[string]string{"/p/f": c.before}}
			_, err := d.edit(t.Context(), everyTool(), c.call.shape, c.call.args)
			if c.refusal != "" {
				wantRefusal(t, err, c.refusal)
			} else if err != nil {
				t.Fatal(err)
			}
			if got, want := d.files["/p/f"], cmp.Or(c.after, c.before); got != want {
				t.Errorf("the file holds %q, want %q", got, want)
			}
		})
	}
}

// Whatever the endings, replacing some lines by others leaves the same bytes in each shape.
func TestShapesAgree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		word, ending := rapid.StringMatching(`[ a-c$&\\é]{0,4}`), rapid.SampledFrom([]string{"\n", "\r\n"})
		lines := rapid.Custom(func(t *rapid.T) string { return word.Draw(t, "word") + ending.Draw(t, "ending") })
		above := rapid.SampledFrom([]string{"", byteOrderMark}).Draw(t, "mark") + strings.Join(rapid.SliceOf(lines).Draw(t, "above"), "")
		own := rapid.SliceOfN(ending, 1, 3).Draw(t, "own")
		below := strings.Join(rapid.SliceOf(lines).Draw(t, "below"), "") + word.Draw(t, "last")
		added := rapid.SliceOfN(word, 1, 3).Draw(t, "added")
		old, replacement := strings.Repeat("TARGET\n", len(own)), strings.Join(added, "\n")
		pieces := []string{above}
		for i, line := range added[:len(added)-1] {
			pieces = append(pieces, line, own[min(i, len(own)-1)])
		}
		want := strings.Join(pieces, "") + added[len(added)-1] + own[len(own)-1] + below

		for shape, args := range map[Shape]object{
			Edit:       {"file_path": "/p/f", "old_string": old, "new_string": replacement + "\n"},
			TextEditor: {"command": "str_replace", "path": "/p/f", "old_str": strings.TrimSpace(old), "new_str": replacement},
			ApplyPatch: patchOf("*** Update File: f", strings.Repeat("-TARGET\n", len(own))+"+"+strings.Join(added, "\n+")),
		} {
			d := &disk{files: map[string]string{"/p/f": above + "TARGET" + strings.Join(own, "TARGET") + below}}
			if _, err := d.edit(t.Context(), everyTool(), shape, args); err != nil {
				t.Fatalf("%s: %v", shape, err)
			}
			if got := d.files["/p/f"]; got != want {
				t.Fatalf("%s left %q, want %q", shape, got, want)
			}
		}
	})
}

func TestView(t *testing.T) {
	d := &disk{files: map[string]string{"/p/f": "a\r\nb\r\nc", "/p/empty": ""}}
	for _, c := range []struct {
		path           string
		lines          []int
		shown, refusal string
	}{
		{path: "f", shown: "     1\ta\n     2\tb\n     3\tc\n"},
		{path: "f", lines: []int{2, 2}, shown: "     2\tb\n"},
		{path: "f", lines: []int{3, -1}, shown: "     3\tc\n"},
		{path: "f", lines: []int{3, 99}, shown: "     3\tc\n"},
		{path: "empty", shown: "The file is empty."},
		{path: "/p", shown: "/p/empty\n/p/f"},
		{path: "f", lines: []int{4, 5}, refusal: "no-such-line /view_range: /p/f: the file has only 3 lines"},
		{path: "f", lines: []int{2, 1}, refusal: "wrong-value /view_range"},
		{path: "f", lines: []int{0, 1}, refusal: "wrong-value /view_range"},
		{path: "g", refusal: "no-such-file /path: /p/g"},
	} {
		args := object{"command": "view", "path": c.path}
		if c.lines != nil {
			args["view_range"] = c.lines
		}
		shown, err := d.edit(t.Context(), everyTool(), TextEditor, args)
		if c.refusal != "" {
			wantRefusal(t, err, c.refusal)
		} else if err != nil || shown != c.shown {
			t.Errorf("%v showed %q, %v; want %q", args, shown, err, c.shown)
		}
	}
}

package shapes

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
)

func TestPatchesOfSeveralFiles(t *testing.T) {
	type files = map[string]string
	before := files{"/p/a": "one\n", "/p/b": "two\n", "/p/odd": "\uFFFD\n"}
	changeA := "*** Update File: a\n-one\n+1"
	for _, c := range []struct {
		name            string
		patch           []string
		prepare         func(*Server, *disk)
		changed         files // "" for a file that is gone
		result, refusal string
	}{
		{
			name:    "every kind of section",
			patch:   []string{"*** Add File: new/c", "+three", "", "*** Update File: a", "*** Move to: z", "-one", "+1", "*** Delete File: b"},
			changed: files{"/p/new/c": "three\n", "/p/a": "", "/p/z": "1\n", "/p/b": ""},
			result:  "Done: make folder /p/new\nDone: create /p/new/c\nDone: move /p/a to /p/z\nDone: update /p/z\nDone: delete /p/b",
		},
		{
			name:    "one file under two spellings is written once",
			patch:   []string{changeA, "*** Update File: /p/x/.././/a", " 1", "+2"},
			changed: files{"/p/a": "1\n2\n"},
			result:  "Done: update /p/a",
		},
		{
			name:    "deleted, then added",
			patch:   []string{changeA, "*** Delete File: a", "*** Add File: a", "+again"},
			changed: files{"/p/a": "again\n"},
			result:  "Done: update /p/a\nDone: delete /p/a\nDone: create /p/a",
		},
		{
			name:    "empty lines set hunks and files off",
			patch:   []string{changeA, "", "", "*** Update File: b", "-two", "+2", "", ""},
			changed: files{"/p/a": "1\n", "/p/b": "2\n"},
			result:  "Done: update /p/a\nDone: update /p/b",
		},
		{
			name:    "a folder is made once",
			patch:   []string{"*** Add File: x/y/c", "+3", "*** Add File: x/d", "+4"},
			changed: files{"/p/x/y/c": "3\n", "/p/x/d": "4\n"},
			result:  "Done: make folder /p/x/y\nDone: create /p/x/y/c\nDone: create /p/x/d",
		},
		{name: "blank context is no gap", patch: []string{changeA, " ", " "}, refusal: "no-match"},
		{name: "no change", patch: []string{"*** Update File: a", " one"}, result: "Nothing changed"},
		{
			name:    "a write fails midway",
			patch:   []string{changeA, "*** Update File: b", "-two", "*** Add File: c", "+3"},
			prepare: func(_ *Server, d *disk) { d.full = "/p/b" },
			changed: files{"/p/a": "1\n"},
			result:  "The edit stopped after 1 of 3 steps.\nDone: update /p/a\nFailed: update /p/b: ENOSPC: no space left on device\nNot tried: create /p/c",
		},
		{
			name:    "a link does not undo the edit of its target",
			patch:   []string{changeA, "*** Update File: link", " one", "+more"},
			prepare: func(_ *Server, d *disk) { d.links = files{"/p/link": "/p/a"} },
			changed: files{"/p/a": "1\n"},
			result:  "The edit stopped after 1 of 2 steps.\nDone: update /p/a\nFailed: update /p/link: it changed after it was read",
		},
		{
			name:    "no tool to list folders",
			patch:   []string{"*** Add File: new/c", "+3"},
			prepare: func(s *Server, _ *disk) { s.List, s.Roots, s.Root = Tool{}, Tool{}, "/q/" },
			changed: files{"/q/new/c": "3\n"},
			result:  "Done: make folder /q/new\nDone: create /q/new/c",
		},
		{name: "a later hunk fails", patch: []string{changeA, "*** Update File: b", "-three"}, refusal: "no-match /input: /p/b: the hunk at line 6"},
		{name: "a later file is missing", patch: []string{changeA, "*** Update File: c", "-x"}, refusal: "no-such-file /input: /p/c"},
		{name: "adding what is there", patch: []string{"*** Add File: a", "+x"}, refusal: "file-exists /input: /p/a"},
		{name: "moving onto a file", patch: []string{"*** Update File: a", "*** Move to: b"}, refusal: "file-exists /input: /p/b"},
		{name: "a path that sounds missing", patch: []string{"*** Add File: /locked/Not Found", "+x"}, refusal: "unreadable /input: /locked/Not Found: cannot be read: EACCES"},
		{name: "a home folder", patch: []string{"*** Add File: ~/a", "+x"}, refusal: "bad-path /input"},
		{name: "no delete", patch: []string{changeA, "*** Delete File: b"}, prepare: func(s *Server, _ *disk) { s.Delete = Tool{} }, refusal: "unsupported-operation /input: b: cannot be deleted"},
		{name: "no move", patch: []string{changeA, "*** Update File: b", "*** Move to: c"}, prepare: func(s *Server, _ *disk) { s.Move = Tool{} }, refusal: "unsupported-operation /input: b: cannot be moved"},
		{name: "no folders", patch: []string{changeA, "*** Add File: new/c", "+x"}, prepare: func(s *Server, _ *disk) { s.MakeFolder = Tool{} }, refusal: "unsupported-operation /input: /p/new/c: its folder"},
		{name: "U+FFFD in doubt", patch: []string{"*** Update File: odd", "+x"}, prepare: func(s *Server, _ *disk) { s.ReadBytes = Tool{} }, refusal: "not-utf8 /input: /p/odd: is read with U+FFFD"},
	} {
		t.Run(c.name, func(t *testing.T) {
			server, d := everyTool(), &disk{files: maps.Clone(before)}
			if c.prepare != nil {
				c.prepare(&server, d)
			}
			result, err := d.edit(t.Context(), server, ApplyPatch, patchOf(c.patch...))
			if c.refusal != "" {
				wantRefusal(t, err, c.refusal)
			} else if !strings.HasPrefix(result, c.result) {
				t.Errorf("got the result %q, %v; want %q", result, err, c.result)
			}
			want := maps.Clone(before)
			maps.Copy(want, c.changed)
			maps.DeleteFunc(want, func(_, text string) bool { return text == "" })
			if !maps.Equal(d.files, want) {
				t.Errorf("the files are %q, want %q, after %q", d.files, want, d.calls)
			}
		})
	}
}

func TestOnlyOneBlockOfTextIsAFile(t *testing.T) {
	request, err := Edit.Parse(encode(object{"file_path": "/p/a", "old_string": "a", "new_string": "b"}))
	if err != nil {
		t.Fatal(err)
	}
	for result, want := range map[string]string{
		`{"content":[]}`: "unreadable",
		`{"content":[{"type":"text","text":"a"},{"type":"text","text":"(cut short)"}]}`: "unreadable",
		`{"content":[{"type":"image","data":"YQ=="}]}`:                                  "unreadable",
		`{"resultType":"input_required"}`:                                               "unreadable",
		`{"content":[{"type":"text","text":"a\udce9"}]}`:                                "not-utf8", // Python's surrogateescape
		"{\"content\":[{\"type\":\"text\",\"text\":\"a\xe9\"}]}":                        "not-utf8",
	} {
		_, err := everyTool().Plan(t.Context(), request, func(context.Context, Call) (json.RawMessage, error) { return []byte(result), nil })
		wantRefusal(t, err, want)
	}
}

func TestAnUnansweredStepIsNotCalledFailed(t *testing.T) {
	request, err := ApplyPatch.Parse(encode(patchOf("*** Add File: a", "+1")))
	if err != nil {
		t.Fatal(err)
	}
	plan, err := everyTool().Plan(t.Context(), request, new(disk).call)
	if err != nil {
		t.Fatal(err)
	}
	for answer, err := range map[string]error{
		``:                                fmt.Errorf("%w: the server died", ErrUnanswered),
		`{"resultType":"input_required"}`: nil,
		`{"content":[],"isError":true,"_meta":{"mcpgate/failure":{"outcome":"bad_output"}}}`: nil,
	} {
		result := plan.Apply(t.Context(), func(context.Context, int) (json.RawMessage, error) { return []byte(answer), err }).Result()
		if want := `"isError":true,"_meta":{"mcpgate/edit":{"steps":[{"action":"create","path":"/p/a","status":"unknown"}]}}}`; !strings.HasSuffix(string(result), want) {
			t.Errorf("got %s, want it to end in %s", result, want)
		}
	}
}

func TestClean(t *testing.T) {
	for path, want := range map[string]string{
		"/a//b/./c/../d/":    "/a/b/d",
		"/../a":              "/a",
		`/a\b`:               `/a\b`,
		`c:/a\..\b/c`:        `C:\b\c`,
		`C:\..`:              `C:\`,
		`\\host\share\..\..`: `\\host\share\`,
		"./a:b":              "a:b",
	} {
		if got := clean(path); got != want {
			t.Errorf("clean(%q) = %q, want %q", path, got, want)
		}
	}
}

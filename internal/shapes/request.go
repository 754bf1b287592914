package shapes

import (
	"math"
	"slices"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// A Request is a call to any shape, as changes to files or a view of one.
type Request struct {
	changes []change
	view    *view
}

// ReadOnly reports whether the request only looks at a file.
func (r Request) ReadOnly() bool { return r.view != nil }

type action int

const (
	update    action = iota // the file must be there
	add                     // it must not be
	fill                    // it may be there, if it is empty
	overwrite               // it may be there
	remove
)

// A change is what a request does to one file.
type change struct {
	action action
	path   string
	moveTo string
	// rewrite returns the file's new text, given its old. It is nil for remove.
	rewrite func(string) (string, error)
	// JSON pointers to the arguments that a refusal of the file, or of the rewrite, names.
	pathPointer, textPointer string
}

func replaceWith(text string) func(string) (string, error) {
	return func(string) (string, error) { return text, nil }
}

// Parse reads arguments that have met the schema of s, and refuses what a
// schema that every provider takes cannot rule out.
func (s Shape) Parse(arguments []byte) (Request, error) {
	args, err := jsontree.Parse(arguments)
	if err != nil {
		return Request{}, refuse(tooLarge, "%v", err)
	}
	switch s {
	case Edit:
		return parseEdit(args)
	case TextEditor:
		return parseTextEditor(args)
	default:
		return parseApplyPatch(args)
	}
}

func parseEdit(args jsontree.Value) (Request, error) {
	r := replacement{old: text(args, "old_string"), new: text(args, "new_string"), all: args.Member("replace_all").IsTrue(), canReplaceAll: true}
	c := change{path: text(args, "file_path"), rewrite: r.apply, pathPointer: "/file_path", textPointer: "/old_string"}
	switch r.old {
	case "":
		c.action, c.rewrite = fill, replaceWith(r.new)
	case r.new:
		return Request{}, withPointer("/new_string", refuse(wrongValue, "must differ from `old_string`"))
	}
	return Request{changes: []change{c}}, nil
}

func parseTextEditor(args jsontree.Value) (Request, error) {
	command := text(args, "command")
	c := change{path: text(args, "path"), pathPointer: "/path"}
	takes := func(needed []string, optional ...string) error {
		return checkKeys(args, "", command, append(needed, "command", "path"), optional)
	}
	var err error
	switch command {
	case "view":
		v := &view{path: c.path, first: 1, last: -1}
		if lines, ok := args.Get("view_range"); ok {
			v.first, v.last = integer(lines.Items[0]), integer(lines.Items[1])
		}
		if v.first < 1 || v.last != -1 && v.last < v.first {
			return Request{}, withPointer("/view_range", refuse(wrongValue, "must be a first line, from 1, and then a last line that is not before it, or -1"))
		}
		return Request{view: v}, takes(nil, "view_range")
	case "create":
		c.action, c.rewrite = overwrite, replaceWith(text(args, "file_text"))
		err = takes([]string{"file_text"})
	case "str_replace":
		r := replacement{old: text(args, "old_str"), new: text(args, "new_str")}
		c.rewrite, c.textPointer = r.apply, "/old_str"
		if err = takes([]string{"old_str"}, "new_str"); err == nil && r.old == "" {
			err = withPointer("/old_str", refuse(wrongValue, "must not be empty; to add text, use the command insert"))
		}
	default:
		line := args.Member("insert_line")
		c.rewrite = func(old string) (string, error) { return insert(old, integer(line), text(args, "insert_text")) }
		c.textPointer = "/insert_line"
		err = takes([]string{"insert_line", "insert_text"})
	}
	return Request{changes: []change{c}}, err
}

func parseApplyPatch(args jsontree.Value) (Request, error) {
	operation, isOperation := args.Get("operation")
	switch isPatch := args.Has("input"); {
	case isPatch && isOperation:
		return Request{}, withPointer("/operation", refuse(unknownKey, "give `input` or `operation`, not both"))
	case isPatch:
		changes, err := parsePatch(text(args, "input"))
		for i := range changes {
			changes[i].pathPointer, changes[i].textPointer = "/input", "/input"
		}
		return Request{changes: changes}, withPointer("/input", err)
	case !isOperation:
		return Request{}, withPointer("/input", refuse(missingKey, "give a patch in `input`, or else one `operation`"))
	}

	kind := text(operation, "type")
	c := change{action: remove, path: text(operation, "path"), pathPointer: "/operation/path", textPointer: "/operation/diff"}
	needed := []string{"type", "path"}
	if kind != "delete_file" {
		needed = append(needed, "diff")
	}
	err := checkKeys(operation, "/operation", kind, needed, nil)
	switch {
	case err != nil:
	case kind == "create_file":
		c.action = add
		c.rewrite, err = parseCreation(text(operation, "diff"))
	case kind == "update_file":
		c.action = update
		c.rewrite, err = parseDiff(text(operation, "diff"))
	}
	return Request{changes: []change{c}}, withPointer(c.textPointer, err)
}

// checkKeys checks that an object has just the keys of one command. Another command's key
// is not ignored: str_replace with file_text for new_str would delete text.
func checkKeys(object jsontree.Value, pointer, command string, needed, optional []string) error {
	for _, key := range needed {
		if !object.Has(key) {
			return withPointer(jsontree.Join(pointer, key), refuse(missingKey, "%s needs `%s`", command, key))
		}
	}
	for _, m := range object.Members {
		if !slices.Contains(needed, m.Key) && !slices.Contains(optional, m.Key) {
			return withPointer(jsontree.Join(pointer, m.Key), refuse(unknownKey, "%s takes no `%s`; leave it out", command, m.Key))
		}
	}
	return nil
}

func text(object jsontree.Value, key string) string {
	return object.Member(key).Text
}

// integer reads a whole number in any notation, and clamps it to 32 bits.
func integer(number jsontree.Value) int {
	f, _ := number.Rat().Float64()
	return int(max(min(f, math.MaxInt32), math.MinInt32))
}

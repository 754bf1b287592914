package edit

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
)

const space = " \t\n"

func insertJSON(file userfile.File, section, name string, value any) ([]byte, error) {
	root, top := parseJSON(file)
	if top == nil {
		return nil, notEditable(file, section, name)
	}
	step := "  "
	if len(top.Members) > 0 {
		before := string(top.Members[0].Name.BeforeExtra)
		step = cmp.Or(strings.Repeat("\t", strings.Count(before, "\t")), before[len(strings.TrimRight(before, " ")):], step)
	}
	if memberIndex(top, section) < 0 {
		appendMember(top, section, &hujson.Object{}, "", step)
	}
	sectionValue := &top.Members[memberIndex(top, section)].Value
	entries, ok := sectionValue.Value.(*hujson.Object)
	if !ok { // null
		entries = &hujson.Object{}
		sectionValue.Value = entries
	}
	text, err := json.Marshal(value, json.Deterministic(true), jsontext.WithIndentPrefix(step+step), jsontext.WithIndent(step))
	if err != nil {
		return nil, err
	}
	entry, err := hujson.Parse(text)
	if err != nil {
		return nil, err
	}
	appendMember(entries, name, entry.Value, step, step)
	return root.Pack(), nil
}

func deleteJSON(file userfile.File, section, name string) ([]byte, error) {
	root, top := parseJSON(file)
	var entries *hujson.Object
	if i := memberIndex(top, section); i >= 0 {
		entries, _ = top.Members[i].Value.Value.(*hujson.Object)
	}
	i := memberIndex(entries, name)
	if i < 0 {
		return nil, notEditable(file, section, name)
	}
	removed := entries.Members[i]
	entries.Members = slices.Delete(entries.Members, i, i+1)
	next := &entries.AfterExtra
	if i < len(entries.Members) {
		next = &entries.Members[i].Name.BeforeExtra
	} else if i > 0 && len(entries.Members[i-1].Value.AfterExtra) == 0 {
		entries.Members[i-1].Value.AfterExtra = removed.Value.AfterExtra // whether a comma trails
	}
	if comments := bytes.TrimRight(removed.Name.BeforeExtra, space); len(comments) > 0 {
		if !bytes.HasPrefix(*next, []byte("\n")) {
			comments = removed.Name.BeforeExtra
		}
		*next = slices.Concat(comments, *next)
	}
	return root.Pack(), nil
}

// parseJSON returns a nil object if the file holds none.
func parseJSON(file userfile.File) (hujson.Value, *hujson.Object) {
	text := cmp.Or(strings.TrimRight(string(file.Text), space), "{}") + "\n"
	root, _ := hujson.Parse([]byte(text))
	top, _ := root.Value.(*hujson.Object)
	return root, top
}

func memberIndex(object *hujson.Object, name string) int {
	if object == nil {
		return -1
	}
	return slices.IndexFunc(object.Members, func(m hujson.ObjectMember) bool {
		key, _ := m.Name.Value.(hujson.Literal)
		return key.String() == name
	})
}

// appendMember puts a member on a line of its own, after the object's last comment.
func appendMember(object *hujson.Object, name string, value hujson.ValueTrimmed, indent, step string) {
	member := hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: slices.Concat(bytes.TrimRight(object.AfterExtra, space), []byte("\n"+indent+step)), Value: hujson.String(name)},
		Value: hujson.Value{BeforeExtra: []byte(" "), Value: value},
	}
	if n := len(object.Members); n > 0 && object.Members[n-1].Value.AfterExtra != nil {
		member.Value.AfterExtra = hujson.Extra{} // The file has trailing commas.
	}
	object.Members, object.AfterExtra = append(object.Members, member), []byte("\n"+indent)
}

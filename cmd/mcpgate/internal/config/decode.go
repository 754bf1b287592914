package config

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/login"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
	"github.com/mcpgate/mcpgate/internal/suggest"
)

// A decoder fills tagged structs from a tree. Unlike the YAML library's own, it
// continues after an error, and gives each one its line, its key and advice.
type decoder struct {
	file     string // absolute
	folder   string // where relative paths start
	accounts map[string]login.Account
	shared   map[string]sharedCredentials
	envFiles []string // those that the upstreams name
	errs     []error
	warnings []error
}

// A location is where a value was written.
type location struct {
	source       string
	line         int
	key          string // such as upstreams.files.args[1]
	inClientFile bool   // written for another program, whose keys we need not know
}

func (p location) errorf(format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	if p.key != "" {
		message = p.key + ": " + message
	}
	return &userfile.Error{Source: p.source, Line: p.line, Message: message}
}

func (d *decoder) errorf(at location, format string, args ...any) {
	d.errs = append(d.errs, at.errorf(format, args...))
}

func (d *decoder) warnf(at location, format string, args ...any) {
	d.warnings = append(d.warnings, at.errorf(format, args...))
}

// A field is a struct field that has a key tag.
type field struct {
	key, help string
	needs     string // what to write, if the key may not be left without a value
	choices   []string
	value     reflect.Value
}

func fieldsOf(structPointer any) []field {
	var fields []field
	value := reflect.ValueOf(structPointer).Elem()
	for _, f := range reflect.VisibleFields(value.Type()) {
		if key, ok := f.Tag.Lookup("key"); ok {
			choices := slices.Collect(strings.FieldsSeq(f.Tag.Get("choices")))
			fields = append(fields, field{key, f.Tag.Get("help"), f.Tag.Get("needs"), choices, value.FieldByIndex(f.Index)})
		}
	}
	return fields
}

// named is a mapping whose keys are the user's own, in the order written.
type named[T any] []entry[T]

type entry[T any] struct {
	name  string
	at    location
	value T
}

func (n *named[T]) decode(d *decoder, node *yaml.Node, at location) {
	for _, member := range d.members(node, at) {
		if at.inClientFile && userfile.IsNull(member.value) {
			continue // to a client, null leaves a variable unset
		}
		e := entry[T]{name: member.name, at: member.at}
		d.decode(member.value, member.at, &e.value)
		*n = append(*n, e)
	}
}

// A selfDecoder is a type that decodes itself, instead of by its reflect.Kind.
type selfDecoder interface {
	decode(d *decoder, node *yaml.Node, at location)
}

// decode fills the value that into points to.
func (d *decoder) decode(node *yaml.Node, at location, into any) {
	node = unalias(node)
	if custom, ok := into.(selfDecoder); ok {
		custom.decode(d, node, at)
		return
	}
	switch value := reflect.ValueOf(into).Elem(); value.Kind() {
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		d.decode(node, at, value.Interface())
	case reflect.Struct:
		d.decodeStruct(node, at, into)
	case reflect.Slice:
		d.decodeList(node, at, value)
	default:
		d.decodeScalar(node, at, into, nil)
	}
}

// decodeStruct reports whether it found no mistake.
func (d *decoder) decodeStruct(node *yaml.Node, at location, into any) bool {
	fields, before := fieldsOf(into), len(d.errs)
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	for _, member := range d.members(node, at) {
		if i := slices.Index(keys, member.name); i >= 0 {
			d.decodeField(member.value, member.at, fields[i])
		} else if !at.inClientFile {
			d.errorf(member.at, "unknown key; %s", usage.Hint(member.name, keys, "the keys here are "+strings.Join(keys, ", ")))
		} else if meant, near := suggest.Closest(member.name, keys); near {
			d.warnf(member.at, "ignored; did you mean %q?", meant)
		}
	}
	return len(d.errs) == before
}

func (d *decoder) decodeField(node *yaml.Node, at location, f field) {
	switch into := f.value.Addr().Interface(); {
	case userfile.IsNull(node) && f.needs != "":
		d.errorf(at, "has no value; write %s", f.needs)
	case userfile.IsNull(node): // the default stays
	case f.choices != nil:
		d.decodeScalar(node, at, into, f.choices)
	default:
		d.decode(node, at, into)
	}
}

func (d *decoder) decodeList(node *yaml.Node, at location, list reflect.Value) {
	if node.Kind != yaml.SequenceNode {
		d.errorf(at, `expected a list, such as ["a", "b"], but found %s`, describe(node))
		return
	}
	list.Set(reflect.MakeSlice(list.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Content {
		itemAt := at
		if at.key != "" {
			itemAt.line, itemAt.key = item.Line, fmt.Sprintf("%s[%d]", at.key, i)
		}
		d.decode(item, itemAt, list.Index(i).Addr().Interface())
	}
}

func (d *decoder) decodeScalar(node *yaml.Node, at location, into any, choices []string) {
	if node.Kind != yaml.ScalarNode {
		d.errorf(at, "expected one value, but found %s; if it is text, put it in quotes", describe(node))
		return
	}
	if raw, ok := into.(*template); ok {
		*raw = template(node.Value)
		return
	}
	text, err := template(node.Value).expand(os.LookupEnv)
	if err == nil && choices != nil && !slices.Contains(choices, text) {
		err = fmt.Errorf("unknown value %q; %s", text, usage.Choices(text, choices))
	}
	if err == nil {
		err = d.parse(text, into)
	}
	if err != nil {
		d.errorf(at, "%v", err)
	}
}

// members lists a mapping's keys and values, with those merged in by YAML's <<.
func (d *decoder) members(node *yaml.Node, at location) []entry[*yaml.Node] {
	var members []entry[*yaml.Node]
	taken := map[string]bool{}
	visited := map[*yaml.Node]bool{} // an anchor can be merged into itself
	for queue := []*yaml.Node{node}; len(queue) > 0; queue = queue[1:] {
		mapping := unalias(queue[0])
		if visited[mapping] || userfile.IsNull(mapping) {
			continue
		}
		visited[mapping] = true
		if mapping.Kind != yaml.MappingNode {
			d.errorf(at, "expected keys and values, as in `key: value`, but found %s", describe(mapping))
			continue
		}
		lines := map[string]int{}
		for pair := range slices.Chunk(mapping.Content, 2) {
			key, value := unalias(pair[0]), unalias(pair[1])
			keyAt := at
			keyAt.line, keyAt.key = key.Line, strings.TrimPrefix(at.key+"."+key.Value, ".")
			switch first, repeated := lines[key.Value]; {
			case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
				queue = append(queue, value.Content...)
			case key.ShortTag() == "!!merge":
				queue = append(queue, value)
			case repeated:
				d.errorf(keyAt, "already given on line %d; keep one of the two", first)
			case !taken[key.Value]:
				members = append(members, entry[*yaml.Node]{key.Value, keyAt, value})
			}
			lines[key.Value], taken[key.Value] = key.Line, true
		}
	}
	return members
}

// lookUp returns the value of a mapping's key, or nil.
func lookUp(mapping *yaml.Node, key string) *yaml.Node {
	if mapping.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(mapping.Content, 2) {
			if pair[0].Value == key {
				return pair[1]
			}
		}
	}
	return nil
}

func unalias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// describe never quotes the value, which may be a secret.
func describe(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return "keys and values"
	case yaml.SequenceNode:
		return "a list"
	}
	return "one value"
}

package config

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
)

// curation is the keys of an upstream that choose and reshape its tools.
type curation struct {
	Include   *[]string       `key:"include" help:"globs for the only tools to serve; the default is every tool"`
	Exclude   []string        `key:"exclude" help:"globs for tools to hide"`
	Overrides named[override] `key:"overrides" help:"changes to single tools, by the server's name for each"`
}

type override struct {
	Hide     bool                 `key:"hide" help:"do not serve the tool"`
	Rename   string               `key:"rename" help:"its name, after the prefix"`
	Describe *string              `key:"describe" help:"its description"`
	Patch    jsonLiteral          `key:"patch" help:"a JSON merge patch on its input schema"`
	Close    []string             `key:"close" help:"JSON pointers to objects that are to take no undeclared keys; \"\" is the root"`
	Fix      named[fixedArgument] `key:"fix" help:"arguments that the model neither sees nor can set"`
	KeepNull bool                 `key:"keep_null" help:"keep null apart from absent where the default is null"`

	AlwaysList bool          `key:"always_list" help:"keep it in the list when tool_search is on"`
	OnMismatch string        `key:"on_mismatch" choices:"reject repair forgive" help:"what becomes of a call to this tool that does not fit, whoever makes it"`
	Aliases    named[string] `key:"aliases" help:"keys that models send, each with the server's key that it stands for, at any depth"`
}

var toolName = regexp.MustCompile(`^[\w-]*$`)

func (o *override) decode(d *decoder, node *yaml.Node, at location) {
	at.inClientFile = false // A misspelt "hide" must be an error, even in a client's file.
	d.decodeStruct(node, at, o)
	if !toolName.MatchString(o.Rename) {
		d.errorf(at, "rename takes letters, digits, _ and -")
	}
	if o.Patch != nil && o.Patch[0] != '{' {
		d.errorf(at, "patch must be keys and values, in the shape of the schema that it changes")
	}
	for _, alias := range o.Aliases {
		if alias.value == "" || alias.value == alias.name {
			d.errorf(alias.at, "an alias needs the server's key that it stands for, as in old_str: oldText")
		}
	}
	for _, pointer := range o.Close {
		if pointer != "" && !strings.HasPrefix(pointer, "/") {
			d.errorf(at, `close takes JSON pointers, such as /properties/options, or "" for the root; %q is none`, pointer)
		}
	}
}

// curate fills in the variables of fixed arguments, which may be secrets.
func (c curation) curate(r *resolver) gateway.Curation {
	out := gateway.Curation{Exclude: c.Exclude}
	if c.Include != nil {
		out.Include = *c.Include
	}
	for _, e := range c.Overrides {
		o := e.value
		resolved := gateway.Override{Hide: o.Hide, Rename: o.Rename, Describe: o.Describe, AlwaysList: o.AlwaysList, OnMismatch: seal.Mismatch(o.OnMismatch)}
		if o.Patch != nil || o.Close != nil || o.Fix != nil || o.KeepNull || o.Aliases != nil {
			resolved.Schema = &seal.Overrides{Patch: json.RawMessage(o.Patch), Close: o.Close, Fix: map[string]json.RawMessage{}, KeepNull: o.KeepNull}
		}
		for _, fixed := range o.Fix {
			resolved.Schema.Fix[fixed.name] = fixed.value(func(text string) string { return r.text(fixed.at, template(text)) })
		}
		for _, alias := range o.Aliases {
			if resolved.Schema.Aliases == nil {
				resolved.Schema.Aliases = map[string]string{}
			}
			resolved.Schema.Aliases[alias.name] = alias.value
		}
		if out.Overrides == nil {
			out.Overrides = map[string]gateway.Override{}
		}
		out.Overrides[e.name] = resolved
	}
	return out
}

// A jsonLiteral is any value, as JSON. It has no variables, since patterns have ${.
type jsonLiteral json.RawMessage

func (l *jsonLiteral) decode(d *decoder, node *yaml.Node, at location) {
	*l = jsonLiteral(d.toJSON(node, at, nil))
}

// A fixedArgument returns a value as JSON, with fill applied to each of its strings.
type fixedArgument func(fill func(string) string) json.RawMessage

func (a *fixedArgument) decode(d *decoder, node *yaml.Node, at location) {
	d.toJSON(node, at, nil) // This call only reports errors.
	*a = func(fill func(string) string) json.RawMessage { return new(decoder).toJSON(node, at, fill) }
}

// toJSON keeps the order of keys and the digits of numbers. What YAML reads as
// a number or a date, and JSON cannot write so, is text.
func (d *decoder) toJSON(node *yaml.Node, at location, fill func(string) string) json.RawMessage {
	remaining := 1 << 16 // An anchor can hold itself, or double at each level.
	var convert func(*yaml.Node) json.RawMessage
	convert = func(node *yaml.Node) json.RawMessage {
		remaining--
		if remaining < 0 {
			return json.RawMessage("null")
		}
		switch node = unalias(node); {
		case node.Kind == yaml.MappingNode:
			var object wire.Object
			for _, member := range d.members(node, location{source: at.source, key: at.key}) {
				object = append(object, wire.Member{Key: member.name, Value: convert(member.value)})
				if remaining < 0 {
					return json.RawMessage("{}")
				}
			}
			return object.JSON()
		case node.Kind == yaml.SequenceNode:
			var items []json.RawMessage
			for _, item := range node.Content {
				items = append(items, convert(item))
				if remaining < 0 {
					return json.RawMessage("[]")
				}
			}
			return wire.Array(items...)
		case userfile.IsNull(node):
			return json.RawMessage("null")
		case node.ShortTag() == "!!bool":
			return json.RawMessage(strings.ToLower(node.Value))
		case node.ShortTag() != "!!str" && jsontext.Value(node.Value).IsValid():
			return json.RawMessage(node.Value)
		case fill != nil:
			return wire.String(fill(node.Value))
		}
		return wire.String(node.Value)
	}
	value := convert(node)
	if remaining < 0 {
		d.errorf(at, "the value is too large; does an anchor hold itself?")
	}
	return value
}

package suggestion

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// A Kind is a sort of change.
type Kind string

// The kinds. They are printed, so they never change.
const (
	Ignore  Kind = "ignore_fields"
	Alias   Kind = "alias"
	Repair  Kind = "repair"
	Patch   Kind = "patch"
	Profile Kind = "profile"
)

// A Change sets one key of the configuration: in a tool's overrides if it has
// an Upstream, in a row of models if it has a Model or a Client, and else at the top.
type Change struct {
	Kind     Kind   `json:"kind"`
	Upstream string `json:"upstream,omitempty"`
	// Tool is the server's own name for it.
	Tool string `json:"tool,omitempty"`
	// Model and Client are globs that match one name.
	Model  string          `json:"model,omitempty"`
	Client string          `json:"client,omitempty"`
	Keys   []string        `json:"keys"`
	Value  json.RawMessage `json:"value"`
}

func (t *tool) change(kind Kind, value jsontree.Value, keys ...string) Change {
	return Change{Kind: kind, Upstream: t.upstream, Tool: t.name, Keys: keys, Value: value.Append(nil)}
}

// rowChange is for a model, or failing that for a client, or failing that for all callers.
// It is not ok if no glob matches just that name.
func rowChange(kind Kind, model, client, key string, value jsontree.Value) (c Change, ok bool) {
	if model != "" {
		client = ""
	}
	return Change{Kind: kind, Model: model, Client: client, Keys: []string{key}, Value: value.Append(nil)}, !strings.ContainsAny(model+client, "*?[]{},")
}

func (c Change) value() jsontree.Value {
	value, _ := jsontree.Parse(c.Value) // It was written from a tree.
	return value
}

// String gives the change on one line, as the path of its key and its value.
func (c Change) String() string {
	var path []string
	switch {
	case c.Upstream != "":
		path = []string{"upstreams", word(c.Upstream), "overrides", word(c.Tool)}
	case c.Model != "":
		path = []string{"models[model: " + word(c.Model) + "]"}
	case c.Client != "":
		path = []string{"models[client: " + word(c.Client) + "]"}
	}
	for _, key := range c.Keys {
		path = append(path, word(key))
	}
	return strings.Join(path, ".") + ": " + flow(c.value())
}

// YAML returns changes as the lines of a configuration that has nothing else.
func YAML(changes ...Change) []string {
	var tree jsontree.Value
	var rows []string
	for _, c := range changes {
		switch {
		case c.Upstream != "":
			tree = with(tree, slices.Concat([]string{"upstreams", c.Upstream, "overrides", c.Tool}, c.Keys), jsontree.Str(flow(c.value())))
		case c.Model != "":
			rows = append(rows, fmt.Sprintf("  - {model: %s, %s: %s}", word(c.Model), c.Keys[0], flow(c.value())))
		case c.Client != "":
			rows = append(rows, fmt.Sprintf("  - {client: %s, %s: %s}", word(c.Client), c.Keys[0], flow(c.value())))
		default:
			tree = with(tree, c.Keys, jsontree.Str(flow(c.value())))
		}
	}
	if rows != nil {
		rows = slices.Insert(rows, 0, "models:")
	}
	return block(rows, tree, "")
}

// with returns an object in which a path of keys leads to value.
func with(object jsontree.Value, keys []string, value jsontree.Value) jsontree.Value {
	if len(keys) == 0 {
		return value
	}
	if i := slices.IndexFunc(object.Members, func(m jsontree.Member) bool { return m.Key == keys[0] }); i >= 0 {
		object.Members[i].Value = with(object.Members[i].Value, keys[1:], value)
	} else {
		object.Add(keys[0], with(jsontree.Value{}, keys[1:], value))
	}
	return object
}

// block writes objects as indented lines. The strings in them are YAML already.
func block(lines []string, object jsontree.Value, indent string) []string {
	for _, m := range object.Members {
		lines = append(lines, strings.TrimSuffix(indent+word(m.Key)+": "+m.Value.Text, " "))
		lines = block(lines, m.Value, indent+"  ")
	}
	return lines
}

// flow writes a value of objects, lists and strings as YAML on one line.
func flow(v jsontree.Value) string {
	var parts []string
	switch v.Kind {
	case jsontree.Object:
		for _, m := range v.Members {
			parts = append(parts, word(m.Key)+": "+flow(m.Value))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case jsontree.Array:
		for _, item := range v.Items {
			parts = append(parts, flow(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	default:
		return word(v.Text)
	}
}

var plainWord = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)

// word quotes text that YAML would read as anything else.
func word(text string) string {
	if plainWord.MatchString(text) && !slices.Contains([]string{"null", "true", "false"}, strings.ToLower(text)) {
		return text
	}
	return strconv.Quote(text)
}

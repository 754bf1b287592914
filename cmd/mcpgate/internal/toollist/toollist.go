// Package toollist reads tool definitions, in the forms that people have them
// saved in, and seals each on its own.
package toollist

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/capability"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/seal"
)

// Tool is a tool as its server declares it and, once sealed, its contract.
type Tool struct {
	Name     string
	Source   jsontext.Value // its input schema; empty if it has none
	Contract *seal.Contract
	Err      error // why it is set aside

	// These are set by a [Server.Review].
	Hidden        string // why it is not served
	Override      gateway.Override
	Can           []capability.Guess
	reviewChanges []seal.Change

	definition jsontext.Value
}

// List is a server's tools, in the server's order.
type List []Tool

// object is one level of JSON, with everything below it left as it was written.
type object map[string]jsontext.Value

// split takes one level of JSON apart. Faults further down are left for the
// tool that has them, so that they cost no other.
func split(value []byte, into any) bool {
	return json.Unmarshal(value, into, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) == nil
}

// Open reads the file at path, in any form that [Parse] takes.
func Open(path string) (List, error) {
	file, err := userfile.Open(path)
	if err != nil {
		return nil, err
	}
	return Parse(file)
}

// Parse reads a tools/list answer, with or without its JSON-RPC envelope, a
// list of tools, one tool, or one schema, which is named after the file.
func Parse(file userfile.File) (List, error) {
	text, err := file.JSON()
	if err != nil {
		return nil, err
	}
	var definitions []jsontext.Value
	if split(text, &definitions) && definitions != nil {
		return newList(definitions), nil
	}
	var top object
	if split(text, &top) && top["result"] != nil {
		text, top = top["result"], nil
		split(text, &top)
	}
	switch {
	case top["tools"].Kind() == '[' && split(top["tools"], &definitions):
		return newList(definitions), nil
	case top["inputSchema"] != nil:
		return newList([]jsontext.Value{text}), nil
	case top["error"] != nil:
		return nil, file.Errorf(0, "holds an error, not tools: %s", top["error"])
	case top.isSchema():
		base := filepath.Base(file.Name)
		return List{{Name: strings.TrimSuffix(base, filepath.Ext(base)), Source: text}}, nil
	}
	return nil, file.Errorf(0, `holds no tools; expected {"tools": [...]}, a list of tools, or one JSON Schema`)
}

// isSchema tells a schema from other JSON, all of which would pass for a schema
// that says nothing.
func (o object) isSchema() bool {
	if o["mcpServers"] != nil || o["upstreams"] != nil || o["name"] != nil {
		return false
	}
	return slices.ContainsFunc([]string{"type", "properties", "$ref", "$schema", "allOf", "anyOf", "oneOf"},
		func(keyword string) bool { return o[keyword] != nil })
}

// newList reads each definition's name and schema.
func newList(definitions []jsontext.Value) List {
	list := make(List, len(definitions))
	seen := map[string]bool{}
	for i, definition := range definitions {
		var fields object
		tool := &list[i]
		tool.definition = definition
		switch {
		case !split(definition, &fields) || !split(fields["name"], &tool.Name) || tool.Name == "":
			tool.Name, tool.Err = fmt.Sprintf("(tool %d)", i+1), errors.New(`expected an object with a "name" and an "inputSchema"`)
		case seen[tool.Name]:
			tool.Err = errors.New("an earlier tool has the same name")
		default:
			tool.Source, tool.Err = fields.schema()
		}
		seen[tool.Name] = true
	}
	return list
}

// schema refuses a provider's form of a tool, which would otherwise be taken
// for a tool with no schema.
func (o object) schema() (jsontext.Value, error) {
	for _, key := range []string{"input_schema", "parameters"} {
		if o["inputSchema"] == nil && o[key] != nil {
			return nil, fmt.Errorf(`its schema is under %q; MCP calls that "inputSchema"`, key)
		}
	}
	return o["inputSchema"], nil
}

// Seal gives every tool either a contract or the reason that it has none.
func (l List) Seal(opts seal.Options) {
	for i := range l {
		if tool := &l[i]; tool.Err == nil {
			opts.Overrides = tool.Override.Schema
			tool.Contract, tool.Err = seal.Seal(tool.Source, opts)
		}
	}
}

// Find returns the tool with the given name.
func (l List) Find(name string) (Tool, error) {
	names := l.Names()
	if i := slices.Index(names, name); i >= 0 {
		return l[i], nil
	}
	hint := "without --tool, `mcpgate seal` lists the names"
	// Callers know a tool by a longer name, such as files__edit_file.
	if _, bare, prefixed := strings.Cut(name, "__"); prefixed {
		hint = usage.Hint(bare, names, hint)
	}
	return Tool{}, fmt.Errorf("no tool is named %q; %s", name, usage.Hint(name, names, hint))
}

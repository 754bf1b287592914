// Package edittool offers a model the file editing tool that it was trained on,
// in place of an upstream's own. An edit is never sent itself. It makes inner calls
// to read and write files, each of which is decided, forwarded and recorded.
package edittool

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/internal/shapes"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
)

// An Editor says which of an upstream's tools work on files. It is the
// upstream's [catalog.Extension].
type Editor struct {
	shapes.Server
	// Replaces names the tools, beside Write, that the edit tool stands in for.
	Replaces []string
	// Partial are the arguments with which Read gives only part of a file.
	Partial []string
}

// An operation is a tool of an editor, under its key in the configuration.
type operation struct {
	key string
	shapes.Tool
}

func (e *Editor) operations() []operation {
	return slices.DeleteFunc([]operation{
		{"read", e.Read}, {"write", e.Write}, {"make_folder", e.MakeFolder}, {"move", e.Move}, {"delete", e.Delete}, {"list", e.List},
	}, func(o operation) bool { return o.Tool == shapes.Tool{} })
}

// Validate says what is wrong with the editor, whatever its upstream.
func (e *Editor) Validate() error {
	switch {
	case e.Read.Name == "" || e.Write.Name == "":
		return errors.New("needs a tool to read with and a tool to write with")
	case e.Root != "" && !shapes.IsAbs(e.Root):
		return errors.New("root must be an absolute path, as the server knows it")
	}
	for _, o := range e.operations() {
		takes := map[string]string{"write": "a path and a content", "move": "a path and a to"}[o.key]
		if o.Name == "" || o.Path == "" || (o.Content != "") != (o.key == "write") || (o.To != "") != (o.key == "move") {
			return fmt.Errorf("%s needs a tool and %s, and nothing else", o.key, cmp.Or(takes, "a path"))
		}
		if o.Path == cmp.Or(o.Content, o.To) {
			return fmt.Errorf("%s names the argument %q twice", o.key, o.Path)
		}
	}
	return nil
}

// Names returns those of all the edit tools.
func (*Editor) Names() []string {
	var names []string
	for _, shape := range shapes.All() {
		names = append(names, shape.Name())
	}
	return names
}

// Check describes what the editor says of tools that is not so.
func (e *Editor) Check(tools []*catalog.Tool) []string {
	var found []string
	for _, o := range e.operations() {
		i := slices.IndexFunc(tools, func(t *catalog.Tool) bool { return t.Name == o.Name })
		if i < 0 {
			found = append(found, fmt.Sprintf("editor: %s needs the tool %q, which is not served", o.key, o.Name))
			continue
		}
		if tools[i].Withheld {
			continue
		}
		_, _, err := e.checkArguments(tools[i], o.Call("/", "").Arguments)
		if errors.Is(err, errPartialRead) {
			found = append(found, fmt.Sprintf("editor: read does not fit the tool %q: %v", o.Name, err))
		}
		if rejection, ok := errors.AsType[*seal.Rejection](err); ok {
			for _, v := range rejection.Violations {
				if strings.HasSuffix(v.Rule, "-key") { // The values are only samples.
					found = append(found, fmt.Sprintf("editor: %s does not fit the tool %q at %s: %s", o.key, o.Name, v.Path, v.Message))
				}
			}
		}
	}
	return found
}

// replaces reports whether the edit tool stands in for a tool.
func (e *Editor) replaces(tool string) bool {
	return tool == e.Write.Name || slices.Contains(e.Replaces, tool)
}

// changesFiles reports whether a call to a tool could fall within an edit and be undone by it.
func (e *Editor) changesFiles(tool string) bool {
	return e.replaces(tool) || tool == e.Move.Name || tool == e.Delete.Name
}

var errPartialRead = errors.New("an edit that read part of a file would lose the rest")

// checkArguments holds arguments that the gateway wrote, in the upstream's own
// shape, to the tool's schema and overrides, as a caller's would be.
func (e *Editor) checkArguments(t *catalog.Tool, arguments json.RawMessage) (*seal.Contract, json.RawMessage, error) {
	contract := t.Contract(seal.Options{Profile: seal.Exact})
	if contract == nil {
		return nil, nil, errors.New("its schema cannot be sealed")
	}
	encoded, err := contract.Encode(arguments)
	if err != nil {
		return nil, nil, err
	}
	restored, err := contract.Check(encoded)
	if err != nil || t.Name != e.Read.Name {
		return contract, restored, err
	}
	sent, err := wire.ParseObject(restored)
	for _, key := range e.Partial {
		if sent.Get(key) != nil {
			return nil, nil, fmt.Errorf("an override fixes `%s`, and %w", key, errPartialRead)
		}
	}
	return contract, restored, err
}

package gateway

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/internal/shapes"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
)

// An Editor says which of an upstream's tools work on files, so that editing can
// be offered in a [Shape]. It goes by the upstream's own names.
type Editor struct {
	// Read must answer with a file's exact text, and nothing else. Write
	// replaces or creates a whole file. An editor needs both.
	Read, Write EditorTool
	// An edit that needs one of these is refused if the editor lacks it.
	MakeFolder, Move, Delete, List EditorTool
	// Replaces names the tools, beside Write, that a shape stands in for.
	Replaces []string
	// Root is the folder that relative paths start from, so that the policy
	// sees every path in full. If empty, they are passed on as relative.
	Root string
	// NotFound is part of the error that Read gives for a missing file. If
	// empty, the usual wordings are looked for.
	NotFound string

	readBytes, roots EditorTool
	partial          []string // arguments with which Read gives only part of a file
}

// An EditorTool is one of an upstream's tools, with the names of its arguments.
type EditorTool struct {
	Name string
	// Path is needed by every tool, Content by [Editor.Write] alone, and To, the
	// new path, by [Editor.Move] alone.
	Path, Content, To string
}

// FilesystemEditor describes @modelcontextprotocol/server-filesystem, which
// cannot delete. Unless Root is set, its first allowed directory is the root.
func FilesystemEditor() *Editor {
	return &Editor{
		Read:       EditorTool{Name: "read_text_file", Path: "path"},
		Write:      EditorTool{Name: "write_file", Path: "path", Content: "content"},
		MakeFolder: EditorTool{Name: "create_directory", Path: "path"},
		Move:       EditorTool{Name: "move_file", Path: "source", To: "destination"},
		List:       EditorTool{Name: "list_directory", Path: "path"},
		Replaces:   []string{"edit_file"},
		NotFound:   "ENOENT: no such file or directory",
		readBytes:  EditorTool{Name: "read_media_file", Path: "path"},
		roots:      EditorTool{Name: "list_allowed_directories"},
		partial:    []string{"head", "tail"},
	}
}

// An operation is a field of an editor, under its key in the configuration.
type operation struct {
	key string
	EditorTool
}

func (e *Editor) operations() []operation {
	return slices.DeleteFunc([]operation{
		{"read", e.Read}, {"write", e.Write}, {"make_folder", e.MakeFolder}, {"move", e.Move}, {"delete", e.Delete}, {"list", e.List},
	}, func(o operation) bool { return o.EditorTool == EditorTool{} })
}

// Validate says what is wrong with the editor, whatever its upstream. Nil is valid.
func (e *Editor) Validate() error {
	switch {
	case e == nil:
		return nil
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

// server returns the editor less the tools that are not to be had.
func (e *Editor) server(has func(tool string) bool) shapes.Server {
	tool := func(t EditorTool) shapes.Tool {
		if !has(t.Name) {
			return shapes.Tool{}
		}
		return shapes.Tool(t)
	}
	return shapes.Server{
		Read: shapes.Tool(e.Read), Write: shapes.Tool(e.Write), Roots: shapes.Tool(e.roots),
		MakeFolder: tool(e.MakeFolder), Move: tool(e.Move), Delete: tool(e.Delete), List: tool(e.List), ReadBytes: tool(e.readBytes),
		Root: e.Root, NotFound: e.NotFound,
	}
}

// replaces reports whether a shape stands in for a tool.
func (e *Editor) replaces(tool string) bool {
	return tool == e.Write.Name || slices.Contains(e.Replaces, tool)
}

// changesFiles reports whether a call to a tool could fall within an edit and be undone by it.
func (e *Editor) changesFiles(tool string) bool {
	return e != nil && (e.replaces(tool) || tool == e.Move.Name || tool == e.Delete.Name)
}

// unmatched describes what the editor says of tools that is not so.
func (e *Editor) unmatched(tools []*tool) []string {
	if e == nil {
		return nil
	}
	var found []string
	for _, o := range e.operations() {
		i := slices.IndexFunc(tools, func(t *tool) bool { return t.name == o.Name })
		if i < 0 {
			found = append(found, fmt.Sprintf("editor: %s needs the tool %q, which is not served", o.key, o.Name))
			continue
		}
		if tools[i].withheld {
			continue
		}
		_, err := e.restore(tools[i], shapes.Tool(o.EditorTool).Call("/", "").Arguments)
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

var errPartialRead = errors.New("an edit that read part of a file would lose the rest")

func exactly() seal.Options { return seal.Options{Profile: seal.Exact} }

// restore holds arguments that the gateway wrote, in the upstream's own shape,
// to the tool's schema and overrides, as a caller's would be.
func (e *Editor) restore(t *tool, arguments json.RawMessage) (json.RawMessage, error) {
	contract := t.contract(exactly())
	if contract == nil {
		return nil, errors.New("its schema cannot be sealed")
	}
	encoded, err := contract.Encode(arguments)
	if err != nil {
		return nil, err
	}
	restored, err := contract.Check(encoded)
	if err != nil || t.name != e.Read.Name {
		return restored, err
	}
	sent, err := wire.ParseObject(restored)
	for _, key := range e.partial {
		if sent.Get(key) != nil {
			return nil, fmt.Errorf("an override fixes `%s`, and %w", key, errPartialRead)
		}
	}
	return restored, err
}

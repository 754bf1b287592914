package gateway

import (
	"github.com/mcpgate/mcpgate/gateway/internal/edittool"
	"github.com/mcpgate/mcpgate/internal/shapes"
)

// A Shape is the form in which a caller is offered file editing, if an upstream
// has an [Editor]. Empty leaves the choice to later rows.
type Shape string

// The shapes, and the tools that they are listed as.
const (
	ShapeNone       Shape = "none"        // the upstream's own tools
	ShapeEdit       Shape = "edit"        // Edit
	ShapeTextEditor Shape = "text_editor" // str_replace_based_edit_tool
	ShapeApplyPatch Shape = "apply_patch" // apply_patch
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

// Validate says what is wrong with the editor, whatever its upstream. Nil is valid.
func (e *Editor) Validate() error {
	if e == nil {
		return nil
	}
	return e.internal().Validate()
}

func (e *Editor) internal() *edittool.Editor {
	return &edittool.Editor{Replaces: e.Replaces, Partial: e.partial, Server: shapes.Server{
		Read: shapes.Tool(e.Read), Write: shapes.Tool(e.Write), MakeFolder: shapes.Tool(e.MakeFolder),
		Move: shapes.Tool(e.Move), Delete: shapes.Tool(e.Delete), List: shapes.Tool(e.List),
		ReadBytes: shapes.Tool(e.readBytes), Roots: shapes.Tool(e.roots), Root: e.Root, NotFound: e.NotFound,
	}}
}

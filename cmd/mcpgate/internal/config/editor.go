package config

import (
	"cmp"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/internal/shapes"
)

const filesystemEditor = "filesystem"

// editor is the name of a known server, or the keys below.
type editor struct {
	Read       *editorTool `key:"read" help:"the tool that answers with a file's exact text"`
	Write      *writeTool  `key:"write" help:"the tool that creates or replaces a whole file"`
	MakeFolder *editorTool `key:"make_folder" help:"the tool that makes a folder and its parents"`
	Move       *moveTool   `key:"move" help:"the tool that renames a file"`
	Delete     *editorTool `key:"delete" help:"the tool that deletes a file"`
	List       *editorTool `key:"list" help:"the tool that lists a folder"`
	Replaces   []string    `key:"replaces" help:"the server's other editing tools, which a shape also stands in for"`
	Root       string      `key:"root" help:"the folder that relative paths start from, as the server knows it"`
	NotFound   string      `key:"not_found" help:"part of the error that reading a missing file gives"`

	filesystem bool
}

type editorTool struct {
	Tool string `key:"tool" help:"the server's own name for the tool"`
	Path string `key:"path" help:"the argument that takes the path; the default is path"`
}

type writeTool struct {
	editorTool
	Content string `key:"content" help:"the argument that takes the text; the default is content"`
}

type moveTool struct {
	editorTool
	To string `key:"to" help:"the argument that takes the new path"`
}

func (e *editor) decode(d *decoder, node *yaml.Node, at location) {
	if node.Kind == yaml.ScalarNode {
		if e.filesystem = node.Value == filesystemEditor; !e.filesystem {
			d.errorf(at, "expected %s, or for another server the keys read and write", filesystemEditor)
		}
		return
	}
	if !d.decodeStruct(node, at, e) {
		return
	}
	if err := e.resolve().Validate(); err != nil {
		d.errorf(at, "%v", err)
	}
}

func (e *editor) schema() jsontree.Value {
	return jsontree.Obj("anyOf", jsontree.List(jsontree.Obj("const", jsontree.Str(filesystemEditor)), structSchema(e)))
}

func (e *editor) resolve() *gateway.Editor {
	if e == nil {
		return nil
	}
	if e.filesystem {
		return gateway.FilesystemEditor()
	}
	resolved := &gateway.Editor{
		Read: e.Read.resolve(), MakeFolder: e.MakeFolder.resolve(), Delete: e.Delete.resolve(), List: e.List.resolve(),
		Replaces: e.Replaces, Root: e.Root, NotFound: e.NotFound,
	}
	if e.Write != nil {
		resolved.Write = e.Write.resolve()
		resolved.Write.Content = cmp.Or(e.Write.Content, "content")
	}
	if e.Move != nil {
		resolved.Move = e.Move.resolve()
		resolved.Move.To = e.Move.To
	}
	return resolved
}

func (t *editorTool) resolve() gateway.EditorTool {
	if t == nil {
		return gateway.EditorTool{}
	}
	return gateway.EditorTool{Name: t.Tool, Path: cmp.Or(t.Path, "path")}
}

// checkShapeNames refuses a rule that names a shape's tool. It would match nothing,
// and so allow what it was written to deny.
func (r policyReader) checkShapeNames(path string, m policyMatch, u gateway.Upstream) {
	if u.Editor == nil || len(m.Upstreams) > 0 && !slices.Contains(m.Upstreams, u.Name) {
		return
	}
	for _, shape := range shapes.All() {
		if slices.Contains(m.Tools, shape.Name()) && !slices.Contains(u.Editor.Replaces, shape.Name()) {
			r.errorf(r.at(path+".tools"), "a rule sees the calls that %s makes, not the shape; name %q instead, or give `upstreams` if you mean another server's tool", shape.Name(), u.Editor.Write.Name)
		}
	}
}

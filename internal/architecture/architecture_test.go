// Package architecture_test holds the direction of imports, and the names that
// the public packages export.
package architecture_test

import (
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
)

const (
	root   = "../.."
	module = "github.com/mcpgate/mcpgate/"
)

var fileSet = token.NewFileSet()

var update = flag.Bool("update", false, "rewrite exports.txt")

// mayImport says which top-level folders each may import from, beside itself.
var mayImport = map[string][]string{
	"cmd":       {"gateway", "seal", "policy", "upstreams", "internal"},
	"examples":  {"gateway", "seal", "policy", "upstreams"},
	"gateway":   {"seal", "policy", "upstreams", "internal"},
	"seal":      {"internal"},
	"policy":    {"internal"},
	"upstreams": {"internal"},
	"internal":  {"seal"},
}

// gatewayLayers are the packages under gateway/internal, from the bottom up, as
// docs/architecture.md draws them. A package may import only those of lower layers.
var gatewayLayers = [][]string{
	{"peer", "outcome"},
	{"credential"},
	{"models", "authz", "backend", "signin"},
	{"catalog"},
	{"audit", "edittool", "search"},
	{"registry"},
	{"tasks", "relay"},
}

// layerOf returns -1 for a package that has no layer.
func layerOf(folder string) int {
	return slices.IndexFunc(gatewayLayers, func(layer []string) bool {
		return slices.Contains(layer, strings.TrimPrefix(folder, "gateway/internal/"))
	})
}

// sources returns the files that are not tests, by folder.
func sources(t *testing.T) map[string][]*ast.File {
	t.Helper()
	all := map[string][]*ast.File{}
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "node_modules", "testdata"}, entry.Name()):
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(fileSet, filepath.Join(root, path), nil, parser.SkipObjectResolution)
		folder := filepath.ToSlash(filepath.Dir(path))
		all[folder] = append(all[folder], file)
		return err
	})
	if err != nil || len(all["gateway"]) == 0 {
		t.Fatalf("cannot read the sources: %v", err)
	}
	return all
}

func top(path string) string {
	first, _, _ := strings.Cut(path, "/")
	return first
}

func TestImportsRunDown(t *testing.T) {
	for folder, files := range sources(t) {
		layered := strings.HasPrefix(folder, "gateway/internal/")
		if layered && layerOf(folder) < 0 {
			t.Errorf("%s needs a place in gatewayLayers, and in docs/architecture.md", folder)
		}
		for _, file := range files {
			for _, spec := range file.Imports {
				path, _ := strconv.Unquote(spec.Path.Value)
				own, ok := strings.CutPrefix(path, module)
				if ok && top(own) != top(folder) && !slices.Contains(mayImport[top(folder)], top(own)) {
					t.Errorf("%s imports %s", folder, own)
				}
				below := strings.Contains(folder, "/internal/")
				if ok && (below && strings.HasPrefix(folder, own+"/internal/") || layered && top(own) == "gateway" && layerOf(own) >= layerOf(folder)) {
					t.Errorf("%s imports %s, which is not below it", folder, own)
				}
				if (folder == "seal" || folder == "policy") && slices.Contains([]string{"os", "os/exec", "net", "net/http", "log/slog"}, path) {
					t.Errorf("%s does no I/O, but imports %s", folder, path)
				}
			}
		}
	}
}

func TestTheGatewayPackageStaysSmall(t *testing.T) {
	const maxLines, maxMethods = 3000, 40
	lines, methods := 0, 0
	for _, file := range sources(t)["gateway"] {
		lines += fileSet.File(file.Pos()).LineCount()
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); ok && f.Recv != nil && types.ExprString(f.Recv.List[0].Type) == "*Gateway" {
				methods++
			}
		}
	}
	if lines >= maxLines || methods >= maxMethods {
		t.Errorf("gateway has %d lines and Gateway %d methods; move a job to a package under gateway/internal", lines, methods)
	}
}

func TestExportsAreThoseListed(t *testing.T) {
	all := sources(t)
	var lines []string
	for _, folder := range []string{"gateway", "policy", "seal", "upstreams"} {
		for _, file := range all[folder] {
			for _, e := range exports(file) {
				lines = append(lines, strings.TrimSpace(folder+"."+e.name+" "+e.describe())+"\n")
				for _, path := range e.imports(file) {
					if strings.Contains(top(path), ".") && (!strings.HasPrefix(path, module) || strings.Contains(path, "/internal/")) {
						t.Errorf("%s.%s exposes a type of %s", folder, e.name, path)
					}
				}
			}
		}
	}
	slices.Sort(lines)
	got := strings.Join(slices.Compact(lines), "")
	if *update {
		if err := os.WriteFile("exports.txt", []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, _ := os.ReadFile("exports.txt")
	if diff := udiff.Unified("exports.txt", "now", strings.ReplaceAll(string(want), "\r\n", "\n"), got); diff != "" {
		t.Errorf("each line is a promise: add one with -update, but never change or remove one\n%s", diff)
	}
}

// An export is a name, and its type if the declaration states one.
type export struct {
	name string
	kind ast.Expr
}

func exports(file *ast.File) []export {
	var all []export
	add := func(owner string, kind ast.Expr, names ...*ast.Ident) {
		for _, name := range names {
			if name.IsExported() {
				all = append(all, export{owner + name.Name, kind})
			}
		}
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			if node.Recv == nil {
				add("", node.Type, node.Name)
			} else if owner := strings.TrimPrefix(types.ExprString(node.Recv.List[0].Type), "*"); ast.IsExported(owner) {
				add(owner+".", node.Type, node.Name)
			}
		case *ast.ValueSpec:
			add("", node.Type, node.Names...)
		case *ast.TypeSpec:
			record, ok := node.Type.(*ast.StructType)
			if !ok || !node.Name.IsExported() {
				add("", node.Type, node.Name)
				break
			}
			add("", ast.NewIdent("struct"), node.Name)
			for _, field := range record.Fields.List {
				add(node.Name.Name+".", field.Type, field.Names...)
				if name := types.ExprString(field.Type); field.Names == nil {
					add(node.Name.Name+".", field.Type, ast.NewIdent(name[strings.LastIndexAny(name, "*.")+1:]))
				}
			}
		default:
			return true
		}
		return false
	})
	return all
}

func (e export) describe() string {
	if e.kind == nil {
		return ""
	}
	return types.ExprString(e.kind)
}

// imports returns the packages that the export's type names.
func (e export) imports(file *ast.File) []string {
	var paths []string
	for _, spec := range file.Imports {
		path, _ := strconv.Unquote(spec.Path.Value)
		name := filepath.Base(path)
		if spec.Name != nil {
			name = spec.Name.Name
		}
		if strings.Contains(e.describe(), name+".") {
			paths = append(paths, path)
		}
	}
	return paths
}

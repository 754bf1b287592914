package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/seal"
)

const (
	putTool = `{"name":"put","inputSchema":{"type":"object","properties":{"name":{"type":"string"},"text":{"type":"string"}},"required":["name","text"]}}`
	// twoFiles turns the line "old" into "new" in /a and in /b.
	twoFiles = `{"input":"*** Begin Patch\n*** Update File: /a\n-old\n+new\n*** Update File: /b\n-old\n+new\n*** End Patch"}`
	oneFile  = `{"operation":{"type":"update_file","path":"/a","diff":"-old\n+new"}}`
)

func withEditor(name string, command *mcptest.StdioServer) Upstream {
	u := stdioUpstream(name, command)
	u.Editor = &Editor{
		Read:     EditorTool{Name: "get", Path: "name"},
		Write:    EditorTool{Name: "put", Path: "name", Content: "text"},
		Delete:   EditorTool{Name: "remove", Path: "name"},
		Replaces: []string{"patch"},
	}
	return u
}

// A fileServer is a test server with the tools of withEditor.
type fileServer struct{ *mcptest.Peer }

func serveFiles(command *mcptest.StdioServer, more ...string) fileServer {
	server := command.Accept()
	server.Handshake()
	server.List(append([]string{toolWith("get", "name"), putTool, toolWith("patch", "name"), toolWith("remove", "name")}, more...)...)
	return fileServer{server}
}

func (s fileServer) read(path, text string) {
	s.Answer(s.Expect(`…"name":"get","arguments":{"name":"`+path+`"}}}`), `{"content":[{"type":"text","text":"`+text+`"}]}`)
}

// writeA expects the write that oneFile comes to, and twoFiles starts with.
func (s fileServer) writeA() {
	s.Answer(s.Expect(`…"name":"put","arguments":{"name":"/a","text":"new"}}}`), `{"content":[]}`)
}

func startEditor(t *testing.T, cfg Config, change func(*Upstream)) (*Gateway, fileServer) {
	t.Helper()
	command := mcptest.NewStdioServer(t)
	cfg.ListWait, cfg.Shape, cfg.Upstreams = time.Minute, ShapeApplyPatch, []Upstream{withEditor("up", command)}
	if change != nil {
		change(&cfg.Upstreams[0])
	}
	g, _ := start(t, cfg)
	return g, serveFiles(command)
}

func mustPolicy(t *testing.T, rules []policy.Rule, limits ...policy.Limit) *policy.Policy {
	t.Helper()
	p, err := policy.New(append(rules, policy.Rule{Effect: policy.Allow}), limits)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func namesListedTo(t *testing.T, g *Gateway, caller Caller) string {
	t.Helper()
	definitions, err := g.ListTools(t.Context(), caller)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, definition := range definitions {
		fields, _ := wire.ParseObject(definition)
		names = append(names, fields.Text("name"))
	}
	return strings.Join(names, " ")
}

func TestARowChoosesTheShape(t *testing.T) {
	command := mcptest.NewStdioServer(t)
	g, _ := start(t, Config{ListWait: time.Minute, Upstreams: []Upstream{withEditor("up", command)}, Models: []ModelRow{{Model: "mine", Shape: ShapeEdit}}})
	serveFiles(command)
	for editing, callers := range map[string][]Caller{
		"Edit":                        {{Model: "mine"}},
		"str_replace_based_edit_tool": {{Model: "claude-opus-5"}, {Model: "us.anthropic.claude-sonnet-4-5", Client: "ai-sdk-mcp-client"}},
		"apply_patch":                 {{Model: "gpt-5.1"}, {Model: "openai/gpt-5.2-codex"}, {Model: "gpt-6"}},
		"up__put up__patch": {
			{}, {Model: "gpt-5"}, {Model: "gpt-5-2025-08-07"}, {Model: "gpt-4.1"}, {Model: "gemini-3-pro"},
			{Model: "claude-opus-5", Client: "claude-code"}, {Model: "gpt-5.1", Client: "codex-mcp-client"}, {Model: "gpt-5.1", Client: "cursor-vscode"},
		},
	} {
		for _, caller := range callers {
			if got, want := namesListedTo(t, g, caller), "up__get "+editing+" up__remove"; got != want {
				t.Errorf("%s of %s has %s, want %s", caller.Model, caller.Client, got, want)
			}
		}
	}
	for _, name := range []string{"up__put", "apply_patch"} {
		wantMatch(t, <-callAsync(t, g, Caller{Model: "mine"}, name, `{}`), `unknown tool…`)
	}
}

func TestACallerSeesOneEditorAtMost(t *testing.T) {
	first, second := mcptest.NewStdioServer(t), mcptest.NewStdioServer(t)
	cfg := Config{ListWait: time.Minute, Shape: ShapeApplyPatch, Upstreams: []Upstream{withEditor("a", first), withEditor("b", second)}}
	cfg.Upstreams[1].Prefix = new("")
	cfg.Policy = mustPolicy(t, []policy.Rule{
		{Effect: policy.Deny, Match: policy.Match{Callers: []string{"guest"}, Upstreams: []string{"a"}}},
		{Effect: policy.Deny, Match: policy.Match{Callers: []string{"reader"}, Tools: []string{"put", "patch", "remove"}}},
	})
	g, _ := start(t, cfg)
	serveFiles(first)
	serveFiles(second, toolWith("apply_patch", "name"))
	wantMatch(t, namesListedTo(t, g, Caller{}), `a__get apply_patch a__remove get put patch remove apply_patch_…`)
	wantMatch(t, namesListedTo(t, g, Caller{Name: "guest"}), `get apply_patch remove apply_patch_…`)
	wantMatch(t, namesListedTo(t, g, Caller{Name: "reader"}), `a__get get apply_patch_…`)
}

func TestEveryWriteIsDecidedBeforeTheFirst(t *testing.T) {
	g, server := startEditor(t, Config{Policy: mustPolicy(t,
		[]policy.Rule{{Name: "b", Effect: policy.Deny, Match: policy.Match{Callers: []string{"guest"}, Tools: []string{"put"}}, When: `args.name == "/b"`}},
		policy.Limit{Name: "one", Match: policy.Match{Tools: []string{"put"}}, Calls: 1, Period: time.Hour},
	)}, nil)
	guest := Caller{Name: "guest"}
	for refusal, caller := range map[string]Caller{"…put for /b…\"reason\":\"denied\"…": guest, `…"reason":"rate_limited"…`: {}} {
		call := callAsync(t, g, caller, "apply_patch", twoFiles)
		server.read("/a", "old")
		server.read("/b", `old\n`)
		wantMatch(t, <-call, `…Not executed`+refusal)
	}
	call := callAsync(t, g, guest, "apply_patch", `{"operation":{"type":"delete_file","path":"/b"}}`)
	server.read("/b", "old")
	wantMatch(t, <-call, `…"rule":"b"…`)

	if _, err := g.CheckCall(t.Context(), guest, Call{Name: "apply_patch", Arguments: json.RawMessage(twoFiles)}); err == nil {
		t.Error("a check passed a patch of a denied path")
	}
	// That this is the next thing that the server hears shows that nothing was written.
	call = callAsync(t, g, guest, "apply_patch", oneFile)
	server.read("/a", "old")
	server.writeA()
	wantMatch(t, <-call, `…"text":"Done: update /a"…`)
}

func TestAnEditThatStopsMidwaySaysWhatChanged(t *testing.T) {
	g, server := startEditor(t, Config{}, nil)
	call := callAsync(t, g, Caller{}, "apply_patch", twoFiles)
	server.read("/a", "old")
	server.read("/b", `old\n`)
	server.writeA()
	server.Expect(`…"name":"put"…`)
	server.Send("!exit 1")
	wantMatch(t, <-call, `…"isError":true…[{"action":"update","path":"/a","status":"done"},{"action":"update","path":"/b","status":"unknown"}]…`)
}

func TestAMalformedPatchIsAFormatFailureAndAMissIsNot(t *testing.T) {
	g, server := startEditor(t, Config{}, nil)
	wantMatch(t, <-callAsync(t, g, Caller{}, "apply_patch", `{"input":"diff"}`), `…"reason":"invalid_arguments"…"path":"/input","rule":"bad-patch"…`)
	call := callAsync(t, g, Caller{}, "apply_patch", oneFile)
	server.read("/a", "other")
	wantMatch(t, <-call, `…"reason":"edit_refused"…"path":"/operation/diff","rule":"no-match"…`)
}

func TestAHiddenToolIsNotUsedForAnEdit(t *testing.T) {
	g, _ := startEditor(t, Config{}, func(u *Upstream) { u.Curation.Exclude = []string{"remove"} })
	wantMatch(t, <-callAsync(t, g, Caller{}, "apply_patch", `{"operation":{"type":"delete_file","path":"/a"}}`), `…"rule":"unsupported-operation"…`)
}

func TestAnEditorThatDoesNotFitItsUpstreamIsReported(t *testing.T) {
	g, _ := startEditor(t, Config{}, func(u *Upstream) { u.Editor.Read.Name, u.Editor.Write.Content = "fetch", "body" })
	wantListed(t, g, "up__get", "up__put", "up__patch", "up__remove")
	statuses, err := g.Status(t.Context(), Caller{})
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{`editor: read needs the tool "fetch"…`, `editor: write does not fit the tool "put" at /body…`} {
		if !slices.ContainsFunc(statuses[0].Notes, func(note string) bool { return mcptest.Match(want, note) }) {
			t.Errorf("%q lacks %s", statuses[0].Notes, want)
		}
	}
}

func TestTheOuterCallAloneHoldsTheKey(t *testing.T) {
	g, server := startEditor(t, Config{StateDir: t.TempDir()}, nil)
	send := func() <-chan string {
		done := make(chan string, 1)
		go func() {
			result, _ := g.CallTool(t.Context(), Caller{Model: "m"}, Call{Name: "apply_patch", Arguments: []byte(oneFile), Meta: []byte(`{"mcpgate/idempotency-key":"k"}`)})
			done <- string(result)
		}()
		return done
	}
	// An edit that is refused leaves the key free. The server's patterns allow no _meta.
	call := send()
	server.read("/a", "other")
	wantMatch(t, <-call, `…"rule":"no-match"…`)
	call = send()
	server.read("/a", "old")
	write := server.Expect(`…"name":"put"…`)
	wantLastingKeys(t, g, 1)
	server.Answer(write, `{"content":[]}`)
	wantMatch(t, <-call, `…Done: update /a…`)
	wantMatch(t, <-send(), `…Done: update /a…"mcpgate/replay"…`)

	g.audit.Ledger.Calls.Flush()
	describe := func(filter ledger.Filter) (lines []string, ids map[ledger.Outcome]string) {
		records, err := g.audit.Ledger.Calls.List(t.Context(), filter, 10)
		if err != nil {
			t.Fatal(err)
		}
		ids = map[ledger.Outcome]string{}
		for _, r := range records {
			lines, ids[r.Outcome] = append(lines, fmt.Sprint(r.Tool, " ", r.Outcome, " ", r.Model, " ", r.Keyed)), r.ID
		}
		slices.Sort(lines)
		return lines, ids
	}
	outer, ids := describe(ledger.Filter{Tool: "apply_patch"})
	wantMatch(t, strings.Join(outer, ", "), "apply_patch ok m true, apply_patch rejected m true, apply_patch replayed m true")
	inner, _ := describe(ledger.Filter{Parent: ids[ledger.OK]})
	wantMatch(t, strings.Join(inner, ", "), "up__get ok m false, up__put ok m false")
}

func TestAnEditIsHeldToTheLock(t *testing.T) {
	changed := strings.Replace(putTool, `"put",`, `"put","description":"As it was.",`, 1)
	g, server := startEditor(t, Config{LockFile: pinAt(t, "", toolWith("get", "name"), changed)}, nil)
	call := callAsync(t, g, Caller{}, "apply_patch", oneFile)
	server.read("/a", "old")
	wantMatch(t, <-call, "…Not executed…`mcpgate approve up put`…")
}

func TestAPlainWriteWaitsForAnEdit(t *testing.T) {
	g, server := startEditor(t, Config{Models: []ModelRow{{Model: "plain", Shape: ShapeNone}}}, nil)
	edit := callAsync(t, g, Caller{}, "apply_patch", oneFile)
	read := server.Expect(`…"name":"get"…`)

	impatient, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	result, _ := g.CallTool(impatient, Caller{Model: "plain"}, Call{Name: "up__put", Arguments: []byte(`{"name":"/a","text":"mine"}`)})
	wantMatch(t, string(result), `…another edit was still being made…"outcome":"not_sent"…`)

	server.Answer(read, `{"content":[{"type":"text","text":"old"}]}`)
	server.writeA()
	wantMatch(t, <-edit, `…Done: update /a…`)
}

func TestAnEditThatHasBegunToWriteOutlastsItsCaller(t *testing.T) {
	g, server := startEditor(t, Config{}, nil)
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	done := make(chan string, 1)
	go func() {
		result, _ := g.CallTool(ctx, Caller{}, Call{Name: "apply_patch", Arguments: []byte(twoFiles)})
		done <- string(result)
	}()
	server.read("/a", "old")
	server.read("/b", `old\n`)
	first := server.Expect(`…"name":"put"…`)
	leave()
	server.Answer(first, `{"content":[]}`)
	server.Answer(server.Expect(`…"name":"put","arguments":{"name":"/b"…`), `{"content":[]}`)
	wantMatch(t, <-done, `…Done: update /a\nDone: update /b…`)
}

func TestAnOverrideThatCutsReadsShortStopsEdits(t *testing.T) {
	command := mcptest.NewStdioServer(t)
	u := stdioUpstream("up", command)
	u.Editor = FilesystemEditor()
	u.Curation.Overrides = map[string]Override{"read_text_file": {Schema: &seal.Overrides{Fix: map[string]json.RawMessage{"head": []byte(`2`)}}}}
	g, _ := start(t, Config{ListWait: time.Minute, Shape: ShapeApplyPatch, Upstreams: []Upstream{u}})
	server := command.Accept()
	server.Handshake()
	server.List(
		`{"name":"read_text_file","inputSchema":{"type":"object","properties":{"path":{"type":"string"},"head":{"type":"number"}}}}`,
		`{"name":"write_file","inputSchema":{"type":"object","properties":{"path":{"type":"string"},"content":{"type":"string"}}}}`,
	)
	wantMatch(t, <-callAsync(t, g, Caller{}, "apply_patch", oneFile), "…Not executed…an override fixes `head`…")
}

package gateway

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/seal"
)

// startSearching starts a gateway in front of the upstreams files and mail.
func startSearching(t *testing.T, cfg Config, change func(files *Upstream)) (*Gateway, *mcptest.Peer) {
	t.Helper()
	filesCommand, mailCommand := mcptest.NewStdioServer(t), mcptest.NewStdioServer(t)
	cfg.Upstreams = []Upstream{stdioUpstream("files", filesCommand), stdioUpstream("mail", mailCommand)}
	cfg.ListWait, cfg.StateDir = time.Minute, t.TempDir()
	if change != nil {
		change(&cfg.Upstreams[0])
	}
	g, _ := start(t, cfg)
	files, mail := filesCommand.Accept(), mailCommand.Accept()
	files.Handshake()
	files.List(toolWith("read_file", "path"), toolWith("delete_file", "path"), described("tree", "Lists folders, and every file to read in each file tree."))
	mail.Handshake()
	mail.List(toolWith("send_message", "recipient"), described("inbox", "受信したメールを一覧する"))
	until(t, g, "both have started", (*catalog.Catalog).Started)
	return g, files
}

// found returns the names that a search gives.
func found(t *testing.T, g *Gateway, caller Caller, query string) string {
	t.Helper()
	var result struct {
		StructuredContent struct{ Tools []struct{ Name string } }
	}
	text := <-callAsync(t, g, caller, "search_tools", fmt.Sprintf(`{"query":%q}`, query))
	if err := json.Unmarshal([]byte(text), &result); err != nil || result.StructuredContent.Tools == nil {
		t.Fatalf("got %s", text)
	}
	return fmt.Sprint(result.StructuredContent.Tools)
}

func recordsOf(t *testing.T, g *Gateway) []ledger.Record {
	t.Helper()
	g.audit.Ledger.Calls.Flush()
	records, err := g.audit.Ledger.Calls.List(t.Context(), ledger.Filter{}, 100)
	if err != nil {
		t.Fatal(err)
	}
	return records
}

func TestSearchFindsWhatTheCallerMaySee(t *testing.T) {
	rules := mustPolicy(t, []policy.Rule{{Effect: policy.Deny, Match: policy.Match{Callers: []string{"guest"}, Upstreams: []string{"files"}}}, {Effect: policy.Allow}})
	g, _ := startSearching(t, Config{ToolSearch: ToolSearchOn, Policy: rules}, func(files *Upstream) {
		files.Curation.Overrides = map[string]Override{
			"tree":        {AlwaysList: true},
			"delete_file": {Schema: &seal.Overrides{Fix: map[string]json.RawMessage{"path": []byte(`"/tmp"`)}}},
		}
	})
	list := wantListed(t, g, "search_tools", "call_tool", "files__tree")
	wantMatch(t, string(list[0]), `…\nfiles: file, read, tree\nmail: send, message, inbox"…`)
	wantMatch(t, string(list[2]), `…"anthropic/alwaysLoad":true…`)
	for query, want := range map[string]string{
		"reading files":           "[{files__read_file} …",
		"files__tree":             "[{files__tree} …",
		"read a file: use `Tree`": "[{files__…",
		"recipients":              "[{mail__send_message}]",
		"path":                    "[{files__read_file}]", // The other's is fixed, and so not for callers to see.
		"メールの一覧":                  "[{mail__inbox}]",
	} {
		wantMatch(t, found(t, g, Caller{}, query), want)
	}
	wantMatch(t, <-callAsync(t, g, Caller{}, "search_tools", `{"query":"file","limit":1.0}`), `…"structuredContent":{"tools":[{"name":"files__…"additionalProperties":false…}}}]}}`)

	guest := Caller{Name: "guest"}
	wantMatch(t, found(t, g, guest, "files__read_file"), "[]")
	if list, _ := g.ListTools(t.Context(), guest); len(list) != 2 || strings.Contains(string(list[0]), "files") {
		t.Errorf("the guest's list is %s", list)
	}
	g.audit.Ledger.Calls.Flush()
	empty, err := g.audit.Ledger.Calls.EmptySearches(t.Context(), ledger.Filter{}, 10)
	wantMatch(t, fmt.Sprint(empty, err), "[{files__read_file 1}] <nil>")
}

func TestSearchKnowsOnlyApprovedWords(t *testing.T) {
	command := mcptest.NewStdioServer(t)
	lockFile := pinAt(t, "", described("a", "Adds."), described("b", "Bakes."))
	g, _ := start(t, Config{ToolSearch: ToolSearchOn, Upstreams: []Upstream{stdioUpstream("up", command)}, LockFile: lockFile})
	server := command.Accept()
	server.Handshake()
	server.List(described("a", "Adds poison."), described("b", "Bakes."), described("c", "Bakes poison."))
	untilWithheld(t, g, "up__a", true)
	wantMatch(t, found(t, g, Caller{}, "adds bakes poison up__a"), "[{up__b}]")
}

func TestAWrappedCallTakesTheOnePath(t *testing.T) {
	rules := mustPolicy(t, []policy.Rule{
		{Name: "no-deleting", Effect: policy.Deny, Match: policy.Match{Tools: []string{"delete_file"}}},
		{Name: "no-etc", Effect: policy.Deny, When: `has(args.path) && args.path.startsWith("/etc")`},
		{Effect: policy.Allow, Match: policy.Match{Upstreams: []string{"files"}}},
	})
	g, files := startSearching(t, Config{ToolSearch: ToolSearchOn, Policy: rules}, nil)
	wrapped := func(name, arguments string) string { // Under strict, free-form data is JSON text.
		return fmt.Sprintf(`{"name":%q,"arguments":%q}`, name, arguments)
	}
	keyed := Call{Name: "call_tool", Arguments: []byte(wrapped("files__read_file", `{"path":"/a"}`)), Meta: []byte(withKey)}
	done := make(chan json.RawMessage)
	go func() { result, _ := g.CallTool(t.Context(), Caller{}, keyed); done <- result }()
	files.Answer(files.Expect(`…"name":"read_file","arguments":{"path":"/a"}…`), `{"content":[]}`)
	wantMatch(t, string(<-done), `{"content":[]}`)
	keyed.Name, keyed.Arguments = "files__read_file", []byte(`{"path":"/a"}`)
	replay, _ := g.CallTool(t.Context(), Caller{}, keyed)
	wantMatch(t, string(replay), "…mcpgate/replay…")

	call := func(name, arguments string) string {
		return <-callAsync(t, g, Caller{}, "call_tool", wrapped(name, arguments))
	}
	wantMatch(t, call("files__read_file", `{"Path":"/a"}`), "…Not executed…`files__read_file`…did you mean `path`…The input schema is:…\"inputSchema\":{\"type\":\"object\"…")
	wantMatch(t, call("files__read_file", `{"path":"/etc/x"}`), `…"rule":"no-etc"…`)
	for _, name := range []string{"files__delete_file", "files__erase_file"} { // A hidden tool looks like an unknown one.
		if got := call(name, `{}`); !mcptest.Match("…Not executed…The nearest are `files__…\"reason\":\"unknown_tool\"…", got) || strings.Contains(got, "`files__delete_file`") {
			t.Errorf("%s got %s", name, got)
		}
	}
	wantMatch(t, call("call_tool", `{}`), `…"reason":"unknown_tool"…`)
	wantSilence(files)

	var got []string
	for _, r := range recordsOf(t, g) {
		got = append(got, fmt.Sprint(r.Tool, " ", r.Outcome, " ", string(r.Arguments)))
	}
	slices.Sort(got)
	wantMatch(t, strings.Join(got, "\n"), `call_tool rejected {}
files__delete_file denied {}
files__erase_file rejected {}
files__read_file denied {"path":"/etc/x"}
files__read_file ok 
files__read_file rejected {"Path":"/a"}
files__read_file replayed `)
}

func TestAutoSearchesOnlyALongListOfAClientThatDefersNothing(t *testing.T) {
	long := strings.Repeat("word ", 8000)
	g, _ := startSearching(t, Config{ToolSearch: ToolSearchAuto, Toolsets: map[string][]string{"small": {"mail__*"}}}, func(files *Upstream) {
		files.Curation.Overrides = map[string]Override{"tree": {Describe: &long}}
	})
	wantListed(t, g, "search_tools", "call_tool")
	for _, caller := range []Caller{{Client: "claude-code"}, {Client: "codex-mcp-client"}, {Client: "cursor-vscode"}, {Toolset: "small"}} {
		if names := namesListedTo(t, g, caller); !strings.Contains(names, "mail__inbox") || strings.Contains(names, "search_tools") {
			t.Errorf("%+v got %s", caller, names)
		}
	}
}

func TestWithoutSearchItsToolsAreUnknown(t *testing.T) {
	g, _ := startSearching(t, Config{}, nil)
	wantMatch(t, <-callAsync(t, g, Caller{}, "search_tools", `{"query":"file"}`), "unknown tool…")
}

func TestAToolsetOnlyNarrows(t *testing.T) {
	rules := mustPolicy(t, []policy.Rule{{Effect: policy.Deny, Match: policy.Match{Tools: []string{"inbox"}}}, {Effect: policy.Allow}})
	cfg := Config{Policy: rules, Toolsets: map[string][]string{"review": {"files__read_*", "mail__*"}}, Models: []ModelRow{{Model: "searcher", ToolSearch: ToolSearchOn}}}
	g, files := startSearching(t, cfg, nil)
	reviewer, searcher := Caller{Toolset: "review"}, Caller{Toolset: "review", Model: "searcher"}
	wantMatch(t, namesListedTo(t, g, reviewer), "files__read_file mail__send_message")
	wantMatch(t, found(t, g, searcher, "file inbox"), "[{files__read_file}]")
	wantMatch(t, <-callAsync(t, g, reviewer, "files__delete_file", "{}"), "unknown tool…")
	wantMatch(t, <-callAsync(t, g, searcher, "call_tool", `{"name":"files__delete_file"}`), "…unknown_tool…")
	wantMatch(t, <-callAsync(t, g, Caller{Toolset: "reviw"}, "files__delete_file", "{}"), `unknown toolset "reviw"; did you mean "review"?`)
	wantSilence(files)

	statuses, err := g.Status(t.Context(), reviewer)
	wantMatch(t, fmt.Sprintf("%+v %v", statuses, err), "…{Name:delete_file ListedAs: State:hidden…not in the toolset…{Name:read_file ListedAs:files__read_file State:served…<nil>")

	web := httptest.NewServer(g.Handler())
	defer web.Close()
	if alone := postStateless(t, web.URL+"/mcp/files?toolset=review", "tools/list", ""); !strings.Contains(alone, `"read_file"`) || strings.Contains(alone, "delete_file") {
		t.Errorf("/mcp/files lists %s", alone)
	}
	for _, query := range []string{"toolset=other", "toolset=", "toolset=review&toolset=review", "toolset=review;model=m", "model=m;toolset=review", "toolset=review%"} {
		wantMatch(t, postStateless(t, web.URL+"/mcp?"+query, "server/discover", ""), "…?toolset= in the URL…")
	}
	cfg.Toolset = "other"
	if err := g.Reload(cfg); err == nil {
		t.Error("a reload took an unknown toolset")
	}
}

func TestForgiveDropsNoArgumentBesideAWrappedCall(t *testing.T) {
	g, _ := startSearching(t, Config{ToolSearch: ToolSearchOn, OnMismatch: seal.MismatchForgive, Profile: seal.Exact}, nil)
	for _, arguments := range []string{
		`{"name":"files__tree","depth":1}`,
		`{"name":"files__tree","input":{"depth":1}}`,
		`{"name":"files__read_file","arguments":{"path":"a"},"head":1}`,
	} {
		_, err := g.CheckCall(t.Context(), Caller{}, Call{Name: "call_tool", Arguments: []byte(arguments)})
		wantMatch(t, fmt.Sprint(err), "…unknown key…")
	}
}

func TestAnEditToolTakesAlwaysListFromTheToolThatWrites(t *testing.T) {
	g, _ := startEditor(t, Config{ToolSearch: ToolSearchOn}, func(up *Upstream) {
		up.Curation.Overrides = map[string]Override{"put": {AlwaysList: true}}
	})
	wantListed(t, g, "search_tools", "call_tool", "apply_patch")
}

package gateway

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

func TestNewRefuses(t *testing.T) {
	named := Upstream{Config: upstreams.Config{Name: "a"}}
	for want, cfg := range map[string]Config{
		"…strcit…":                     {Profile: "strcit"},
		"upstream 2 has no name":       {Upstreams: []Upstream{named, {}}},
		`two upstreams are named "a"…`: {Upstreams: []Upstream{named, named}},
		`the allowed origin "*"…`:      {AllowedOrigins: []string{"*"}},
	} {
		if _, err := New(cfg); err == nil || !mcptest.Match(want, err.Error()) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestBadUpstreamsCostOnlyThemselves(t *testing.T) {
	good, slow := mcptest.NewStdioServer(t), mcptest.NewStdioServer(t)
	g, log := start(t, Config{ListWait: time.Millisecond, Upstreams: []Upstream{
		{Config: upstreams.Config{Name: "unset", Command: good.Command}, Err: errors.New("TOKEN is not set")},
		{Config: upstreams.Config{Name: "missing", Command: "no-such-mcpgate-server"}},
		stdioUpstream("slow", slow),
		stdioUpstream("good", good),
	}})
	waiting := callAsync(t, g, Caller{}, "slow__a", "")
	call := callAsync(t, g, Caller{}, "good__a", "")
	server := good.Accept()
	server.Handshake()
	server.List(toolWith("a", "x"))
	server.Answer(server.Expect(`…"tools/call"…`), `{"content":[]}`)
	wantMatch(t, <-call, `{"content":[]}`)
	wantMatch(t, <-callAsync(t, g, Caller{}, "missing__a", ""), `…is down…"outcome":"not_sent"…`)

	wantListed(t, g, "good__a")
	for _, want := range []string{"TOKEN is not set", "is not on PATH", `still starting" upstreams=[slow]`} {
		wantMatch(t, log.String(), "…"+want+"…")
	}
	g.Close()
	wantMatch(t, <-waiting, `…"outcome":"not_sent"…`)
}

// remember runs a gateway until its one upstream has listed the tools.
func remember(t *testing.T, tools ...string) (Config, *mcptest.StdioServer, string) {
	command := mcptest.NewStdioServer(t)
	command.Env["API_KEY"] = "hunter22"
	cfg := Config{Upstreams: []Upstream{stdioUpstream("up", command)}, StateDir: t.TempDir(), ListWait: time.Hour}
	g, _ := start(t, cfg)
	server := command.Accept()
	server.Handshake()
	server.List(tools...)
	if _, err := g.ListTools(t.Context(), Caller{}); err != nil {
		t.Fatal(err)
	}
	g.Close()
	files, _ := filepath.Glob(filepath.Join(cfg.StateDir, "*", "*"))
	if len(files) != 1 {
		t.Fatalf("the state folder holds %q", files)
	}
	return cfg, command, files[0]
}

func TestListsFromLastSeenButChecksAgainstLive(t *testing.T) {
	cfg, command, file := remember(t, toolWith("same", "x"), toolWith("changed", "before"))
	if data, _ := os.ReadFile(file); strings.Contains(string(data), "hunter22") {
		t.Errorf("a secret is in %s", data)
	}
	if info, _ := os.Stat(file); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the file's mode is %v", info.Mode())
	}

	g, _ := start(t, cfg)
	wantListed(t, g, "up__same", "up__changed")
	contract := g.registry.Current().Entries[0].Tool.Contract(seal.Options{})
	call := callAsync(t, g, Caller{}, "up__changed", `{"before":"a"}`)
	server := command.Accept()
	server.Handshake()
	server.List(toolWith("same", "x"), toolWith("changed", "after"))
	wantMatch(t, <-call, "…Not executed…/before…")
	if g.registry.Current().Entries[0].Tool.Contract(seal.Options{}) != contract {
		t.Error("an unchanged tool was sealed again")
	}
}

func TestLastSeenBelongsToTheServerNotItsName(t *testing.T) {
	cfg, _, _ := remember(t, toolWith("a", "x"))
	cfg.ListWait = -1
	cfg.Upstreams[0].Name = "renamed"
	g, _ := start(t, cfg)
	wantListed(t, g, "renamed__a")

	cfg.Upstreams[0].Dir = t.TempDir()
	g, _ = start(t, cfg)
	wantListed(t, g)
}

func TestDamagedLastSeenIsIgnored(t *testing.T) {
	cfg, _, file := remember(t, toolWith("a", "x"))
	cfg.ListWait = -1
	for _, content := range []string{``, `{"version":1,"tools":[{"na`, `{"version":1,"tools":[7]}`, `{"version":2,"tools":[{"name":"a"}]}`} {
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		g, log := start(t, cfg)
		wantListed(t, g)
		wantMatch(t, log.String(), "…ignoring the last seen tools…")
	}
}

func TestCallersGetTheirOwnProfiles(t *testing.T) {
	command := mcptest.NewStdioServer(t)
	g, _ := start(t, Config{Upstreams: []Upstream{stdioUpstream("up", command)}})
	server := command.Accept()
	server.Handshake()
	server.List(toolWith("a", "x"))

	wantMatch(t, <-callAsync(t, g, Caller{Profile: seal.Exact}, "up__a", `{"x":null}`), "…Not executed…")
	wantMatch(t, <-callAsync(t, g, Caller{Profile: "loose"}, "up__a", `{}`), "…loose…")
	call := callAsync(t, g, Caller{}, "up__a", `{"x":null}`)
	server.Expect(`…"arguments":{}}}`)
	server.Send("!exit 1")
	wantMatch(t, <-call, `…outcome unknown: the process ended…may or may not have run…"outcome":"unknown"…`)
}

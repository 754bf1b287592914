package gateway

import (
	"encoding/json"
	"slices"
	"testing"

	"go.uber.org/goleak"

	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/upstreams"
)

func TestMain(m *testing.M) {
	mcptest.Main()
	goleak.VerifyTestMain(m)
}

func stdioUpstream(name string, command *mcptest.StdioServer) Upstream {
	return Upstream{Config: upstreams.Config{Name: name, Command: command.Command, Env: command.Env}}
}

func start(t *testing.T, cfg Config) (*Gateway, *mcptest.Log) {
	t.Helper()
	log := &mcptest.Log{}
	cfg.Logger = log.Logger()
	g, err := New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { g.Close() })
	return g, log
}

// toolWith returns a tool that has one optional text argument.
func toolWith(name, argument string) string {
	return `{"name":"` + name + `","inputSchema":{"type":"object","properties":{"` + argument + `":{"type":"string"}}}}`
}

func wantListed(t *testing.T, g *Gateway, want ...string) []json.RawMessage {
	t.Helper()
	definitions, err := g.ListTools(t.Context(), Caller{})
	var got []string
	for _, definition := range definitions {
		fields, _ := wire.ParseObject(definition)
		got = append(got, fields.Text("name"))
	}
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("listed %q, %v; want %q", got, err, want)
	}
	return definitions
}

// callAsync yields the result, or the text of the error.
func callAsync(t *testing.T, g *Gateway, caller Caller, name, arguments string) <-chan string {
	done := make(chan string, 1)
	go func() {
		result, err := g.CallTool(t.Context(), caller, Call{Name: name, Arguments: json.RawMessage(arguments)})
		if err != nil {
			result = []byte(err.Error())
		}
		done <- string(result)
	}()
	return done
}

func wantMatch(t *testing.T, got, pattern string) {
	t.Helper()
	if !mcptest.Match(pattern, got) {
		t.Errorf("\n got %s\nwant %s", got, pattern)
	}
}

package gateway

import (
	"context"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/seal"
)

// TestTranscripts plays both peers of a gateway. An archive has the upstream's
// tools, one a line, then what is said after the handshakes: ">" is a line that
// the peer sends, "<" one that it must see next, with "…" for any text. The log
// must match each line of the last, optional, section.
func TestTranscripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txtar")
	if len(files) == 0 {
		t.Fatal("no transcripts")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			archive, err := txtar.ParseFile(file)
			if err != nil {
				t.Fatal(err)
			}
			sections := map[string][]string{}
			for _, f := range archive.Files {
				sections[f.Name] = strings.FieldsFunc(string(f.Data), func(r rune) bool { return r == '\n' || r == '\r' })
			}
			runTranscript(t, sections)
		})
	}
}

func runTranscript(t *testing.T, sections map[string][]string) {
	command := mcptest.NewStdioServer(t)
	g, log := start(t, Config{Upstreams: []Upstream{stdioUpstream("up", command)}, Profile: seal.Exact, ListWait: -1})
	near, far := net.Pipe()
	served := make(chan error, 1)
	go func() { served <- g.ServeStdio(context.Background(), far, far) }()
	client := mcptest.NewPeer(t, near)
	client.Send(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","clientInfo":{"name":"tester"}}}`)
	client.Expect(`…"capabilities":{"tools":{"listChanged":true},…`)

	// The client's handshake is over before the server has answered.
	server := command.Accept()
	server.Handshake()
	server.List(sections["tools"]...)
	client.Expect(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)

	for _, line := range sections["transcript"] {
		switch who, text, _ := strings.Cut(line, " "); who {
		case "client>":
			client.Send(text)
		case "client<":
			client.Expect(text)
		case "server>":
			server.Send(text)
		case "server<":
			server.Expect(text)
		case "#":
		default:
			t.Fatalf("cannot runTranscript %s", line)
		}
	}
	g.Close()
	server.ExpectEnd()
	if err := <-served; err != nil {
		t.Error(err)
	}
	for _, pattern := range sections["log"] {
		wantMatch(t, log.String(), "…"+pattern+"…")
	}
}

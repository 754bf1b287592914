package mcptest

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
)

// timeout bounds each wait for the other side, after which the test fails.
const timeout = 20 * time.Second

// A Peer is the test's end of a conversation.
type Peer struct {
	t     testing.TB
	conn  net.Conn
	lines *bufio.Reader
}

// NewPeer takes conn over until the end of the test.
func NewPeer(t testing.TB, conn net.Conn) *Peer {
	t.Cleanup(func() { _ = conn.Close() })
	return &Peer{t: t, conn: conn, lines: bufio.NewReader(conn)}
}

// Send writes each line.
func (p *Peer) Send(lines ...string) {
	p.t.Helper()
	_ = p.conn.SetWriteDeadline(time.Now().Add(timeout))
	if _, err := io.WriteString(p.conn, strings.Join(lines, "\n")+"\n"); err != nil {
		p.t.Fatalf("send: %v", err)
	}
}

// Expect returns the next line, which must [Match] the pattern.
func (p *Peer) Expect(pattern string) string {
	p.t.Helper()
	line, err := p.next()
	if err != nil {
		p.t.Fatalf("waiting for %s: %v", pattern, err)
	}
	if !Match(pattern, line) {
		p.t.Fatalf("\n got %.2000s\nwant %s", line, pattern)
	}
	return line
}

// ExpectEnd waits for the other side to close the connection without sending more.
func (p *Peer) ExpectEnd() {
	p.t.Helper()
	if line, err := p.next(); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		p.t.Fatalf("want the end, got %q, %v", line, err)
	}
}

func (p *Peer) next() (string, error) {
	_ = p.conn.SetReadDeadline(time.Now().Add(timeout))
	line, err := p.lines.ReadString('\n')
	return strings.TrimSuffix(line, "\n"), err
}

// Answer sends the result of a request that [Peer.Expect] returned.
func (p *Peer) Answer(request, result string) {
	p.t.Helper()
	p.Send(Response(request, result))
}

// Handshake answers initialize as a server.
func (p *Peer) Handshake() {
	p.t.Helper()
	p.Answer(p.Expect(`…"method":"initialize"…`), `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}`)
	p.Expect(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
}

// List answers the next request, for the list, with one page of tools.
func (p *Peer) List(tools ...string) {
	p.t.Helper()
	p.Answer(p.Expect(`…"method":"tools/list"…`), `{"tools":[`+strings.Join(tools, ",")+`]}`)
}

// Response returns the response that gives a request its result.
func Response(request, result string) string {
	var envelope struct{ ID json.RawMessage }
	_ = json.Unmarshal([]byte(request), &envelope) // Without an id, the response is refused.
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, envelope.ID, result)
}

// Match reports whether text is pattern, in which "…" stands for anything.
func Match(pattern, text string) bool {
	return regexp.MustCompile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(pattern), "…", ".*") + `$`).MatchString(text)
}

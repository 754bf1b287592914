package gateway

import (
	"strconv"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
)

const (
	listRoots    = `{"jsonrpc":"2.0","id":"r","method":"roots/list"}`
	rootsChanged = `{"jsonrpc":"2.0","method":"notifications/roots/list_changed"}`
)

func rootsAt(folder string) string { return `{"roots":[{"uri":"file:///` + folder + `"}]}` }

// newSoleHarness is a gateway for one client, with the upstream "up".
func newSoleHarness(t *testing.T, tweak func(*Upstream)) *harness {
	command := mcptest.NewStdioServer(t)
	up := stdioUpstream("up", command)
	tweak(&up)
	r := &harness{t: t, commands: map[string]*mcptest.StdioServer{"up": command}}
	r.cfg = Config{Profile: seal.Exact, ListWait: time.Minute, SoleClient: true, Upstreams: []Upstream{up}}
	r.Gateway, r.log = start(t, r.cfg)
	return r
}

func TestAServerThatStartsFirstGetsTheSoleClientsRoots(t *testing.T) {
	r := newSoleHarness(t, func(*Upstream) {})
	server := r.server("up", handshakeEra)
	server.Send(listRoots)
	wantSilence(server)
	client := r.client(handshakeEra, allInputs)
	for _, folder := range []string{"a", "b"} {
		client.Send(rootsChanged) // The first is also what shows that the handshake is over.
		server.Expect(`…"notifications/roots/list_changed"…`)
		if folder == "b" {
			server.Send(listRoots)
		}
		client.Answer(client.next(t, `…"roots/list"…`), rootsAt(folder))
		server.Expect(`…"id":"r","result":` + rootsAt(folder) + `}`)
	}
}

func TestAStatelessClientIsAskedForRootsBeforeItsCall(t *testing.T) {
	r := newSoleHarness(t, func(*Upstream) {})
	server := r.server("up", handshakeEra)
	client := r.client(statelessEra, allInputs)
	call := func(more string) { client.ask(1, "tools/call", `"name":"up__t"`+more) }
	finish := func() {
		server.Answer(server.Expect(`…"tools/call"…`), `{"content":[]}`)
		client.next(t, `…"content":[]…`)
	}
	call("") // A server that never asks for roots costs no round trip.
	finish()
	server.Send(listRoots)
	server.Expect(`…"result":{"roots":[]}}`)

	for _, step := range []struct {
		folder string
		isNew  bool
	}{{"a", true}, {"a", false}, {"b", true}} {
		call("")
		interim := client.next(t, `…"input_required"…`)
		wantMatch(t, interim, `…"roots/list"…`)
		call(`,"requestState":` + valueAt(interim, "result", "requestState") + `,"inputResponses":{` + firstInputKey(interim) + `:` + rootsAt(step.folder) + `}`)
		if step.isNew {
			server.Expect(`…"notifications/roots/list_changed"…`)
			server.Send(listRoots)
			server.Expect(`…"result":` + rootsAt(step.folder) + `}`)
		}
		finish()
	}
}

func firstInputKey(interim string) string {
	requests, _ := wire.ParseObject([]byte(valueAt(interim, "result", "inputRequests")))
	return strconv.Quote(requests[0].Key)
}

func TestHiddenRootsReachNoServer(t *testing.T) {
	r := newSoleHarness(t, func(u *Upstream) { u.HideRoots = true })
	server := r.server("up", handshakeEra)
	client := r.client(handshakeEra, allInputs)
	client.Send(rootsChanged)
	server.Send(listRoots)
	server.Expect(`…"result":{"roots":[]}}`)
	client.ask(1, "tools/call", `"name":"up__t"`)
	call := server.Expect(`…"tools/call"…`)
	server.Send(listRoots)
	server.Expect(`…"result":{"roots":[]}}`)
	server.Answer(call, `{}`)
	client.next(t, `…"id":1,"result":{}}`)
}

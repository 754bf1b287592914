package gateway

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/mcptest"
)

func expectBothLists(server *mcptest.Peer) (resources, templates string) {
	resources, templates = server.Expect(`…"resources/…list"…`), server.Expect(`…"resources/…list"…`)
	if strings.Contains(resources, "templates") {
		return templates, resources
	}
	return resources, templates
}

func TestWhatAListCausesReachesNoOtherClient(t *testing.T) {
	r := newHarness(t, func(u *Upstream) { u.MaxConcurrent = 1 }, "up") // A list needs no call's place.
	server := r.server("up", handshakeEra)
	caller, lister := r.client(handshakeEra, allInputs), r.client(handshakeEra, allInputs)
	caller.ask(1, "tools/call", `"name":"up__t"`)
	call := server.Expect(`…"tools/call"…`)
	lister.ask(1, "resources/list", "")
	list := server.Expect(`…"resources/list"…`)
	server.Send(notification("message", `{"level":"error","data":"listing"}`), `{"jsonrpc":"2.0","id":"q",`+question+`}`)
	server.Expect(`…"id":"q","error":…cannot tell…`)
	server.Answer(list, `{"resources":[]}`)
	lister.next(t, `…"result":{"resources":[]}}`)

	// A client's own list does not stand in its way.
	caller.ask(2, "resources/list", "")
	list = server.Expect(`…"resources/list"…`)
	server.Send(`{"jsonrpc":"2.0","id":"r",` + question + `}`)
	caller.Answer(caller.next(t, "…"+question+"…"), `{}`)
	server.Expect(`…"id":"r","result":{}}`)
	server.Answer(list, `{"resources":[]}`)
	caller.next(t, `…"id":2,"result":…`)
	server.Answer(call, `{}`)
	caller.next(t, `…"id":1,"result":{}}`)
	r.wantLedger(ledger.OK)
}

func TestAnUpstreamThatFallsBehindKeepsItsResources(t *testing.T) {
	r := newHarness(t, nil, "up")
	server, client := r.server("up", handshakeEra), r.client(handshakeEra, `{}`)
	const listed = `{"resources":[{"uri":"x://a","name":"a"}]}`
	for _, pages := range [][]string{{listed}, slices.Repeat([]string{`{"resources":[],"nextCursor":"again"}`}, 4), nil} {
		client.ask(1, "resources/list", "")
		for _, page := range pages {
			server.Answer(server.Expect(`…"resources/list"…`), page)
		}
		client.next(t, `…"result":`+listed+`}`)
	}
}

// The ListWait of this harness is a minute, so any list that waited would fail the test.
func TestAnEndlessListOfResourcesDelaysOnlyTheFirstList(t *testing.T) {
	r := newHarness(t, nil, "endless", "well")
	endless, well := r.server("endless", handshakeEra), r.server("well", handshakeEra)
	client := r.client(handshakeEra, `{}`)
	page := func(server *mcptest.Peer, name, more string) {
		t.Helper()
		server.Answer(server.Expect(`…"resources/list"…`), `{"resources":[{"uri":"x://`+name+`","name":"`+name+`"}]`+more+`}`)
	}
	list := func(meanwhile func(), want string) {
		t.Helper()
		client.ask(1, "resources/list", "")
		page(well, "well", "")
		meanwhile()
		client.next(t, `…"result":{"resources":[`+want+`{"uri":"x://well","name":"well"}]}}`)
	}
	list(func() {
		page(endless, "a", `,"nextCursor":"again"`)
		page(endless, "b", `,"nextCursor":"again"`)
	}, "")
	for i := range 3 {
		list(func() { page(endless, fmt.Sprint(i), fmt.Sprintf(`,"nextCursor":"%d"`, i)) }, "")
		r.wantServed(well, "well__t")
	}
	last := endless.Expect(`…"resources/list"…`)

	client.ask(2, "resources/read", `"uri":"x://well"`)
	endless.Answer(endless.Expect(`…"resources/templates/list"…`), `{"resourceTemplates":[]}`)
	resources, templates := expectBothLists(well)
	well.Answer(resources, `{"resources":[{"uri":"x://well"}]}`)
	well.Answer(templates, `{"resourceTemplates":[]}`)
	well.Answer(well.Expect(`…"resources/read"…`), `{"contents":[]}`)
	client.next(t, `…"id":2,"result":{"contents":[]}}`)

	// Once its list does end, clients are told, and it is waited for again.
	endless.Answer(last, `{"resources":[]}`)
	client.Expect(`…"notifications/resources/list_changed"…`)
	list(func() { page(endless, "mended", "") }, `{"uri":"x://mended","name":"mended"},`)
	wantSilence(endless)
	r.wantLedger(ledger.OK, ledger.OK, ledger.OK)
}

func TestASilentListOfResourcesIsGivenUpOn(t *testing.T) {
	command := mcptest.NewStdioServer(t)
	r := &harness{t: t, commands: map[string]*mcptest.StdioServer{"slow": command}}
	r.Gateway, r.log = start(t, Config{Upstreams: []Upstream{stdioUpstream("slow", command)}, ListWait: -1})
	slow, client := r.server("slow", statelessEra), r.client(handshakeEra, `{}`)
	client.ask(1, "resources/list", "")
	slow.Expect(`…"resources/list"…`)
	client.next(t, `…"result":{"resources":[]}}`)
	// The cancellation and the reading in the background come in either order.
	again := slow.Expect("…")
	if other := slow.Expect("…"); valueAt(again, "id") == "" {
		again = other
	}
	slow.Answer(again, `{"resources":[{"uri":"x://a","name":"a"}]}`)
	client.Expect(`…"notifications/resources/list_changed"…`)
}

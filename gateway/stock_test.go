package gateway

import (
	"fmt"
	"testing"

	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/puppet"
)

// The patience of this rig is a minute, so any list that waited would fail the test.
func TestAnEndlessListOfResourcesDelaysOnlyTheFirstList(t *testing.T) {
	r := newRig(t, nil, "endless", "well")
	endless, well := r.server("endless", handshakeEra), r.server("well", handshakeEra)
	client := r.client(handshakeEra, `{}`)
	page := func(server *puppet.Peer, name, more string) {
		t.Helper()
		server.Answer(server.Expect(`…"resources/list"…`), `{"resources":[{"uri":"x://`+name+`","name":"`+name+`"}]`+more+`}`)
	}
	list := func(meanwhile func(), want string) {
		t.Helper()
		client.ask(1, "resources/list", "")
		page(well, "well", "")
		meanwhile()
		client.Expect(`…"result":{"resources":[` + want + `{"uri":"x://well","name":"well"}]}}`)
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
	page(well, "well", "")
	well.Answer(well.Expect(`…"resources/templates/list"…`), `{"resourceTemplates":[]}`)
	well.Answer(well.Expect(`…"resources/read"…`), `{"contents":[]}`)
	client.Expect(`…"id":2,"result":{"contents":[]}}`)

	// Once its list does end, clients are told, and it is waited for again.
	endless.Answer(last, `{"resources":[]}`)
	client.Expect(`…"notifications/resources/list_changed"…`)
	list(func() { page(endless, "mended", "") }, `{"uri":"x://mended","name":"mended"},`)
	wantSilence(endless)
	r.wantLedger(ledger.OK, ledger.OK, ledger.OK)
}

func TestASilentListOfResourcesIsGivenUpOn(t *testing.T) {
	stage := puppet.NewStage(t)
	r := &rig{t: t, stages: map[string]*puppet.Stage{"slow": stage}}
	r.Gateway, r.log = start(t, Config{Upstreams: []Upstream{onStage("slow", stage)}, ListWait: -1})
	slow, client := r.server("slow", statelessEra), r.client(handshakeEra, `{}`)
	client.ask(1, "resources/list", "")
	slow.Expect(`…"resources/list"…`)
	client.Expect(`…"result":{"resources":[]}}`)
	// The cancellation and the reading in the background come in either order.
	again := slow.Expect("…")
	if other := slow.Expect("…"); valueAt(again, "id") == "" {
		again = other
	}
	slow.Answer(again, `{"resources":[{"uri":"x://a","name":"a"}]}`)
	client.Expect(`…"notifications/resources/list_changed"…`)
}

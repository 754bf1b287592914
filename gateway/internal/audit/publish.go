package audit

import (
	"encoding/json"

	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/seal"
)

// Publish leaves a catalog in the ledger, where the console of any process finds it.
func (a *Auditor) Publish(c *catalog.Catalog) {
	if a.Ledger != nil {
		a.Ledger.Upstreams.Publish(func() []ledger.Upstream { return describeUpstreams(c) })
	}
}

func describeUpstreams(c *catalog.Catalog) []ledger.Upstream {
	view, _ := c.ViewOf(&peer.Peer{}) // Only a caller's own profile can be at fault.
	tools := map[*catalog.Upstream][]ledger.Tool{}
	for _, e := range c.Entries {
		tools[e.Upstream] = append(tools[e.Upstream], describeTool(e, view.Sealing))
	}
	described := make([]ledger.Upstream, len(c.Upstreams))
	for i := range c.Upstreams {
		u := &c.Upstreams[i]
		described[i] = ledger.Upstream{Config: c.LedgerScope, Name: u.Name, State: u.Phase.State(), Tools: tools[u]}
		if u.Phase == catalog.Down && u.Err != nil {
			described[i].Error = c.Redact.Text(u.Err.Error())
		}
	}
	return described
}

// describeTool leaves sealing to the console, for the one tool that it shows,
// unless that would take the overrides.
func describeTool(e *catalog.Entry, opts seal.Options) ledger.Tool {
	// A server may echo its secrets in a definition.
	redact := func(data []byte) json.RawMessage {
		if data = []byte(e.Upstream.Redact(string(data))); json.Valid(data) {
			return data
		}
		return json.RawMessage("null")
	}
	t := ledger.Tool{Name: e.Name, Definition: redact(e.Tool.Fields.JSON()), Withheld: e.Tool.Withheld}
	t.Sealing, _ = json.Marshal(opts) // It has only text and flags.
	if e.Tool.Override.Schema == nil {
		return t
	}
	if contract, err := e.Tool.Seal(opts); err != nil {
		t.Overridden = &ledger.Sealed{Error: e.Upstream.Redact(err.Error())}
	} else {
		changes, _ := json.Marshal(contract.Changes()) // They have only text.
		t.Overridden = &ledger.Sealed{Contract: redact(contract.Schema()), Changes: redact(changes)}
	}
	return t
}

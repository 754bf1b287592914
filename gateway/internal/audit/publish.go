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
		described[i] = ledger.Upstream{Config: c.LedgerScope, Name: u.Name, State: u.Phase.State(), Tools: append(tools[u], describeNewTools(u, view.Sealing)...)}
		if u.Phase == catalog.Down && u.Err != nil {
			described[i].Error = c.Redact.Text(u.Err.Error())
		}
	}
	return described
}

// describeNewTools returns the tools that a server lists and nobody has approved.
func describeNewTools(u *catalog.Upstream, opts seal.Options) []ledger.Tool {
	if u.Reported == nil || u.Pin == nil {
		return nil
	}
	known := map[string]bool{}
	for _, t := range u.Tools {
		known[t.Name] = true
	}
	sealing, _ := json.Marshal(opts) // It has only text and flags.
	var tools []ledger.Tool
	for _, t := range u.Reported.Tools {
		if !known[t.Name] && u.Curation.Hides(t.Name) == "" {
			tools = append(tools, ledger.Tool{Name: u.Prefix + u.Redact(t.Name), Definition: redactJSON(u, t.Definition), Sealing: sealing, Withheld: true, New: true})
		}
	}
	return tools
}

// redactJSON is needed since a server may echo its secrets in a definition.
func redactJSON(u *catalog.Upstream, data []byte) json.RawMessage {
	if redacted := u.Redact(string(data)); redacted != string(data) {
		data = []byte(redacted)
	}
	if json.Valid(data) {
		return data
	}
	return json.RawMessage("null")
}

// describeTool leaves sealing to the console, for the one tool that it shows,
// unless that would take the overrides.
func describeTool(e *catalog.Entry, opts seal.Options) ledger.Tool {
	t := ledger.Tool{Name: e.Name, Definition: redactJSON(e.Upstream, e.Tool.Fields.JSON()), Withheld: e.Tool.Withheld}
	t.Sealing, _ = json.Marshal(opts) // It has only text and flags.
	if e.Tool.Override.Schema == nil {
		return t
	}
	if contract, err := e.Tool.Seal(opts); err != nil {
		t.Overridden = &ledger.Sealed{Error: e.Upstream.Redact(err.Error())}
	} else {
		changes, _ := json.Marshal(contract.Changes()) // They have only text.
		t.Overridden = &ledger.Sealed{Contract: redactJSON(e.Upstream, contract.Schema()), Changes: redactJSON(e.Upstream, changes)}
	}
	return t
}

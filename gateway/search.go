package gateway

import (
	"context"

	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/search"
)

// A ToolSearch says whether a caller's list has its tools, or two tools that find
// and call them. Empty leaves the choice to later rows, and then means off.
type ToolSearch string

// The choices.
const (
	ToolSearchOff ToolSearch = "off"
	ToolSearchOn  ToolSearch = "on"
	// ToolSearchAuto is on for a list of more than 10,000 tokens, unless the
	// caller's row has [ModelRow.DefersTools].
	ToolSearchAuto ToolSearch = "auto"
)

// admitWrapped admits the call inside one to call_tool, which then takes the outer one's place.
func (g *Gateway) admitWrapped(ctx context.Context, outer *catalog.Call, sent Call) (*catalog.Catalog, *catalog.Call, error) {
	c, call, err := g.admitCall(ctx, outer.View.Peer, sent, true)
	if hidden := call.CheckForModel(); hidden != nil {
		call.Entry, call.Contract, call.Arguments, call.Repairs, err = nil, nil, nil, nil, hidden
	}
	if err == nil {
		call.Repairs = append(outer.Repairs, call.Repairs...)
	} else if call.View != nil {
		err = search.WithNearest(call, err)
	}
	return c, call, err
}

// findSearchTool gives a call the entry and the contract of search_tools or call_tool,
// if it names one and its caller has them. A search waits for upstreams as a list does.
func (g *Gateway) findSearchTool(ctx context.Context, call *catalog.Call) bool {
	if !search.Enabled(call.View.Row) {
		return false
	}
	if call.Entry = g.search.Find(call.View, call.Name); call.Entry == nil {
		return false
	}
	call.Contract = call.Entry.Tool.Contract(call.View.Sealing)
	if p := call.View.Peer; !call.View.Listable() {
		if view, err := g.viewOf(g.registry.AwaitList(ctx, p, (*catalog.Catalog).Listable), p); err == nil {
			call.View = view
		}
	}
	return true
}

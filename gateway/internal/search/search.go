// Package search serves many tools through two: search_tools, which finds a tool
// by words, and call_tool, which calls one by its name.
package search

import (
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/models"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/upstreams"
)

const (
	// autoTokens is the size of a list past which auto switches search on.
	autoTokens = 10_000

	searchName = "search_tools"
	callName   = "call_tool"
)

const searchDefinition = `{"name":"search_tools",
"description":"Finds tools by what they do, and returns the best with their input schemas. Search before you say that something cannot be done, then run a tool with call_tool. The servers are:",
"inputSchema":{"type":"object","properties":{
"query":{"type":"string","maxLength":10000,"description":"A few words for the action and its object, or a tool's exact name."},
"limit":{"type":"integer","minimum":1,"maximum":50,"description":"How many tools to return. The default is 5."}},"required":["query"]},
"annotations":{"readOnlyHint":true,"openWorldHint":false}}`

const callDefinition = `{"name":"call_tool",
"description":"Runs a tool that search_tools has returned.",
"inputSchema":{"type":"object","properties":{
"name":{"type":"string","maxLength":256,"description":"The tool's exact name."},
"arguments":{"type":"object","additionalProperties":true,"description":"Its arguments, as its input schema describes them."}},"required":["name"]}}`

// Tools are the two tools of one gateway.
type Tools struct{ entries func() []*catalog.Entry }

// New returns the tools. Nothing is read or sealed until a caller needs them.
func New(log *slog.Logger) *Tools {
	return &Tools{sync.OnceValue(func() []*catalog.Entry {
		gateway := &catalog.Upstream{UpstreamConfig: catalog.UpstreamConfig{Name: "mcpgate"}, Phase: catalog.Live, Log: log}
		entry := func(name, definition string, handler catalog.Handler) *catalog.Entry {
			tool := catalog.NewTool(upstreams.Tool{Name: name, Definition: []byte(strings.ReplaceAll(definition, "\n", ""))}, catalog.Override{}, log)
			return &catalog.Entry{Name: name, Upstream: gateway, Tool: tool, Target: policy.Target{Kind: policy.Tool}, Handler: handler, WrapsCall: name == callName}
		}
		// call_tool needs no handler, since it is unwrapped and never run.
		return []*catalog.Entry{entry(searchName, searchDefinition, searcher{}), entry(callName, callDefinition, nil)}
	})}
}

// Enabled reports whether a caller's row may give it search. With auto it has the
// two tools to call even while its list is whole, since that can change under it.
func Enabled(row models.Row) bool {
	return row.ToolSearch == models.SearchOn || row.ToolSearch == models.SearchAuto && (row.DefersTools == nil || !*row.DefersTools)
}

// replacesList reports whether the caller's list has the two tools in place of the others.
func replacesList(view *catalog.View) bool {
	if view.Row.ToolSearch == models.SearchOn {
		return true
	}
	tokens := 0
	for e, contract := range view.Listed() {
		if tokens += e.Tokens(contract); tokens > autoTokens {
			return true
		}
	}
	return false
}

// List returns the list of a caller for whom search is enabled, or nil if it is to get all of its tools.
func (t *Tools) List(view *catalog.View) []json.RawMessage {
	if !replacesList(view) {
		return nil
	}
	var definitions []json.RawMessage
	for _, e := range t.entries() {
		fields := e.Tool.Fields.With("inputSchema", e.Tool.Contract(view.Sealing).Schema())
		if e.Name == searchName {
			fields = fields.With("description", wire.String(fields.Text("description")+"\n"+describeUpstreams(view)))
		}
		definitions = append(definitions, view.WithUI(e, e.Describe(fields)).JSON())
	}
	for _, e := range view.Entries {
		if !e.Tool.Override.AlwaysList && !view.NeededByApps(e) || isOwn(e.Name) {
			continue
		}
		if contract := view.Contract(e); contract != nil {
			definitions = append(definitions, view.Definition(e, contract))
		}
	}
	for e, contract := range view.AppTools() {
		if !isOwn(e.Name) {
			definitions = append(definitions, view.Definition(e, contract))
		}
	}
	return definitions
}

// Find returns search_tools or call_tool, or nil for any other name. An upstream's
// tool of the same name keeps it in a whole list, and is otherwise reached by call_tool.
func (t *Tools) Find(view *catalog.View, name string) *catalog.Entry {
	if !isOwn(name) || view.Has(name) && !replacesList(view) {
		return nil
	}
	return t.entries()[slices.IndexFunc(t.entries(), func(e *catalog.Entry) bool { return e.Name == name })]
}

func isOwn(name string) bool { return name == searchName || name == callName }

package search

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpgate/mcpgate/gateway/internal/authz"
	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/seal"
)

const defaultLimit = 5

// searcher is the handler of search_tools. The policy has no say in a search,
// which finds only what the policy lets the caller see.
type searcher struct{}

func (searcher) Decide(*catalog.Call) (*authz.Decision, error) { return nil, nil }

func (searcher) DryRun(*catalog.Call) (policy.Decision, error) { return policy.Decision{}, nil }

func (searcher) Run(_ context.Context, call *catalog.Call, _ catalog.Pipeline) outcome.Outcome {
	arguments, _ := wire.ParseObject(call.Arguments) // They have met the contract.
	limit, err := strconv.ParseFloat(string(arguments.Get("limit")), 64)
	if err != nil {
		limit = defaultLimit
	}
	var definitions []json.RawMessage
	for _, e := range best(call.View, arguments.Text("query"), int(limit)) {
		definitions = append(definitions, call.View.Definition(e, call.View.Contract(e)))
	}
	found := wire.Object{{Key: "tools", Value: wire.Array(definitions...)}}.JSON()
	content := []json.RawMessage{textBlock(string(found))}
	o := outcome.Outcome{Kind: ledger.OK}
	if definitions == nil {
		o.Reason = ledger.NoMatch
		content = append(content, textBlock("No tool has any of these words. Try others, such as those in the description of search_tools."))
	}
	o.Result = wire.Object{{Key: "content", Value: wire.Array(content...)}, {Key: "structuredContent", Value: found}}.JSON()
	return o
}

func textBlock(text string) json.RawMessage {
	return wire.Object{{Key: "type", Value: wire.String("text")}, {Key: "text", Value: wire.String(text)}}.JSON()
}

// Unwrap returns the tool and the arguments inside a call to call_tool that has
// met its contract. Those are then admitted like any other call.
func (t *Tools) Unwrap(call *catalog.Call) (name string, arguments json.RawMessage, ok bool) {
	if call.Entry.Name != callName || !slices.Contains(t.entries(), call.Entry) {
		return "", nil, false
	}
	fields, _ := wire.ParseObject(call.Arguments)
	return fields.Text("name"), fields.Get("arguments"), true
}

// WithNearest turns the error for a tool that is unknown or hidden into a result that
// has the nearest names. The name was an argument, so it is for the model to correct.
func WithNearest(call *catalog.Call, err error) error {
	denial, hidden := errors.AsType[*outcome.Denial](err)
	if !hidden && !errors.Is(err, outcome.ErrUnknownTool) {
		return err
	}
	var names []string
	if meant, ok := call.View.Closest(call.Name); ok {
		names = append(names, "`"+meant+"`")
	}
	for _, e := range best(call.View, call.Name, defaultLimit) {
		if name := "`" + e.Name + "`"; len(names) < defaultLimit && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	message := fmt.Sprintf("No tool is named %.128q.", call.Name)
	if names != nil {
		message += " The nearest are " + strings.Join(names, ", ") + "."
	}
	cause := outcome.Cause{Reason: ledger.UnknownTool, Headline: "the tool is unknown", Advice: "Use search_tools to find a tool and its input schema."}
	unknown := cause.Reject(seal.Violation{Path: "/name", Rule: "unknown-tool", Message: message})
	if hidden {
		denial.ReportedAs = unknown
		return denial
	}
	return unknown
}

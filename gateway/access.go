package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/telemetry"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/policy"
)

// allow is to a prompt or a resource what decide and redeem are to a tool.
func (g *Gateway) allow(ctx context.Context, caller Caller, target policy.Target, arguments json.RawMessage) error {
	view := g.catalog.Load().viewOf(caller)
	if view == nil {
		return nil
	}
	p := &permit{view: view}
	err := p.add(use{target: target, arguments: arguments})
	if err == nil {
		_, err = g.redeem(ctx, p, false)
	}
	if denial, ok := errors.AsType[*Denial](err); ok {
		id := g.recordDenial(ctx, caller, target, arguments, denial)
		data := wire.Object{{Key: "mcpgate/rejection", Value: denial.details(id).JSON()}}
		return wire.ErrorWithData(wire.CodeInvalidRequest, "refused, since "+denial.Message+" (rejection "+id+")", data)
	}
	return err
}

// recordHidden notes a request that was answered as if its target did not exist.
func (g *Gateway) recordHidden(ctx context.Context, caller Caller, view *policy.View, target policy.Target) {
	if decision := view.Foresee(target); decision.Effect == policy.Deny {
		g.recordDenial(ctx, caller, target, nil, denialOf(decision))
	}
}

// recordDenial gives a prompt or a resource the only record that one ever gets.
// In a tool's place it has a name such as "prompt:review".
func (g *Gateway) recordDenial(ctx context.Context, caller Caller, target policy.Target, arguments json.RawMessage, denial *Denial) (id string) {
	c := g.catalog.Load()
	r := &ledger.Record{
		ID: ledger.NewID(), Time: time.Now(), TraceID: telemetry.TraceID(ctx), Digest: ledger.Digest(arguments),
		Route: ledger.Route{
			Config: c.ledger.Scope, Caller: cmp.Or(caller.Name, ledger.Local), Client: clipName(caller.Client), Model: caller.Model,
			Upstream: target.Upstream, Tool: clipName(string(target.Kind) + ":" + c.redactor().Text(target.Name)),
		},
	}
	judge(r, nil, denial)
	(&attempt{record: r, catalog: c, sent: Call{Arguments: arguments}}).keepEvidence(admitted{}, denial)
	g.logCall(ctx, r)
	if id = r.ID; g.ledger != nil {
		g.ledger.Append(r)
		g.ledger.Flush()
	}
	return id
}

// withoutDeniedContents takes out of what was read the other resources that a
// rule denies, such as some files of a folder. No rule need allow them, since a
// server may spell the URI that was asked for in its own way.
func withoutDeniedContents(view *policy.View, upstream string, result json.RawMessage) json.RawMessage {
	if view == nil {
		return result
	}
	fields, _ := wire.ParseObject(result)
	contents, _ := wire.ParseArray(fields.Get("contents"))
	kept := slices.DeleteFunc(slices.Clone(contents), func(raw json.RawMessage) bool {
		content, _ := wire.ParseObject(raw)
		decision := view.Decide(policy.Target{Kind: policy.Resource, Upstream: upstream, Name: content.Text("uri")}, nil)
		return decision.Effect == policy.Deny && decision.Rule != policy.DefaultRule
	})
	if len(kept) == len(contents) {
		return result
	}
	return fields.With("contents", wire.Array(kept...)).JSON()
}

// withoutHiddenCompletions takes out the suggestions for a template's variable
// that would name only resources that are hidden from the caller.
func withoutHiddenCompletions(view *policy.View, upstream string, params wire.Object, result json.RawMessage) json.RawMessage {
	template := params.Object("ref").Text("uri")
	if view == nil || template == "" {
		return result
	}
	fields, _ := wire.ParseObject(result)
	completion, known := fields.Object("completion"), params.Object("context").Object("arguments")
	values, _ := wire.ParseArray(completion.Get("values"))
	kept := slices.DeleteFunc(slices.Clone(values), func(value json.RawMessage) bool {
		target := policy.Target{Kind: policy.Resource, Upstream: upstream}
		if target.Name = fillIn(template, known.With(params.Object("argument").Text("name"), value)); templateVariable.MatchString(target.Name) {
			target.Kind = policy.Template
		}
		return !shows(view, target)
	})
	if len(kept) == len(values) {
		return result
	}
	return fields.With("completion", completion.With("values", wire.Array(kept...)).Without("total").JSON()).JSON()
}

var templateVariable = regexp.MustCompile(`\{([+/.]?)([^{}]*?)\*?\}`)

// fillIn expands the variables of a template's path that have values, and unlike
// the library leaves the others in place.
func fillIn(template string, values wire.Object) string {
	return templateVariable.ReplaceAllStringFunc(template, func(variable string) string {
		parts := templateVariable.FindStringSubmatch(variable)
		if values.Get(parts[2]) == nil {
			return variable
		}
		return strings.TrimPrefix(parts[1], "+") + values.Text(parts[2])
	})
}

package relay

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/gateway/internal/authz"
	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/policy"
)

// Complete asks the upstream that owns a prompt or a template for suggestions.
func (r *Relay) Complete(ctx context.Context, p *peer.Peer) (json.RawMessage, error) {
	var owner *catalog.Upstream
	var rules *policy.View // only a template's suggestions can name something hidden
	in := p.Request.Params
	ref := in.Object("ref")
	checked := wire.Object{{Key: "type", Value: ref.Get("type")}}
	switch ref.Text("type") {
	case "ref/prompt":
		_, e, err := r.findPrompt(ctx, p, ref.Text("name"))
		if err != nil {
			return nil, err
		}
		owner, checked = e.Upstream, checked.With("name", wire.String(e.Tool.Name))
	case "ref/resource":
		uri := ref.Text("uri")
		c, owners := r.ownersOf(ctx, p, policy.Template, uri)
		if len(owners) == 0 {
			return nil, wire.Errorf(wire.CodeInvalidParams, "unknown resource template %.256q", uri)
		}
		owner, rules, checked = owners[0], c.PolicyFor(p), checked.With("uri", wire.String(uri))
	default:
		return nil, wire.Errorf(wire.CodeInvalidParams, `params: "ref" must have the type ref/prompt or ref/resource`)
	}
	params := wire.Object{{Key: "ref", Value: checked.JSON()}, {Key: "argument", Value: in.Get("argument")}, {Key: "context", Value: in.Get("context")}}
	result, err := send(ctx, p, owner, params, false)
	if refusal, ok := errors.AsType[*wire.Error](err); ok && refusal.Code == wire.CodeMethodNotFound {
		return json.RawMessage(`{"completion":{"values":[]}}`), nil // It was the gateway that offered completions.
	} else if err != nil {
		return nil, err
	}
	return withoutHiddenCompletions(rules, owner.Name, params, result), nil
}

// withoutHiddenCompletions takes out the suggestions for a template's variable
// that would name only resources that are hidden from the caller.
func withoutHiddenCompletions(rules *policy.View, upstream string, params wire.Object, result json.RawMessage) json.RawMessage {
	template := params.Object("ref").Text("uri")
	if rules == nil || template == "" {
		return result
	}
	fields, _ := wire.ParseObject(result)
	completion, known := fields.Object("completion"), params.Object("context").Object("arguments")
	values, _ := wire.ParseArray(completion.Get("values"))
	kept := slices.DeleteFunc(slices.Clone(values), func(value json.RawMessage) bool {
		target := policy.Target{Kind: policy.Resource, Upstream: upstream}
		target.Name = expand(template, known.With(params.Object("argument").Text("name"), value))
		if templateVariable.MatchString(target.Name) {
			target.Kind = policy.Template
		}
		return !authz.Visible(rules, target)
	})
	if len(kept) == len(values) {
		return result
	}
	return fields.With("completion", completion.With("values", wire.Array(kept...)).Without("total").JSON()).JSON()
}

var templateVariable = regexp.MustCompile(`\{([+/.]?)([^{}]*?)\*?\}`)

// expand expands the variables of a template's path that have values, and unlike
// the library leaves the others in place.
func expand(template string, values wire.Object) string {
	return templateVariable.ReplaceAllStringFunc(template, func(variable string) string {
		parts := templateVariable.FindStringSubmatch(variable)
		if values.Get(parts[2]) == nil {
			return variable
		}
		return strings.TrimPrefix(parts[1], "+") + values.Text(parts[2])
	})
}

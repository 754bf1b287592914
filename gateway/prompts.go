package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/internal/endpoint"
	"github.com/mcpgate/mcpgate/internal/suggest"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/policy"
)

// promptEntries names the prompts by the rules for tools, and so dresses each as one.
func promptEntries(members []member) []*entry {
	var entries []*entry
	for i := range members {
		for _, listed := range members[i].listing.Prompts {
			entries = append(entries, &entry{upstream: &members[i], tool: &tool{name: listed.Name, fields: listable(listed.Definition)}})
		}
	}
	assignNames(entries)
	return entries
}

// listable leaves out the fields of a prompt or a resource for which clients
// would refuse a whole list.
func listable(definition json.RawMessage) wire.Object {
	fields, _ := wire.ParseObject(validUnicode(definition))
	return slices.DeleteFunc(fields, func(field wire.Member) bool {
		return wire.Absent(field.Value) || !fitsClients(field) || field.Key == "arguments" && field.Value[0] != '['
	})
}

func promptTarget(e *entry) policy.Target {
	return policy.Target{Kind: policy.Prompt, Upstream: e.upstream.name, Name: e.tool.name}
}

func (g *Gateway) listPrompts(ctx context.Context, caller Caller) json.RawMessage {
	c := g.awaitListing(ctx, isUnseen)
	view := c.viewOf(caller)
	var definitions []json.RawMessage
	for _, e := range c.prompts() {
		if e.upstream.phase == down || !shows(view, promptTarget(e)) {
			continue
		}
		origin := wire.Object{{Key: "upstream", Value: wire.String(e.upstream.name)}, {Key: "prompt", Value: wire.String(e.tool.name)}}
		meta := e.tool.fields.Object("_meta").With("mcpgate/origin", origin.JSON())
		definitions = append(definitions, e.tool.fields.With("name", wire.String(e.name)).With("_meta", meta.JSON()).JSON())
	}
	return g.listResult(ctx, "prompts", definitions)
}

// findPrompt returns a prompt of the caller's view, once its upstream has started.
func (g *Gateway) findPrompt(ctx context.Context, caller Caller, name string) (*entry, error) {
	var found *entry
	c, err := g.await(ctx, func(c *catalog) bool {
		if i := slices.IndexFunc(c.prompts(), func(e *entry) bool { return e.name == name }); i >= 0 {
			found = c.prompts()[i]
			return !found.upstream.phase.starting()
		}
		found = nil
		return !slices.ContainsFunc(c.members, func(m member) bool { return m.phase.starting() && m.couldOwn(name) })
	})
	if err != nil {
		return nil, err
	}
	view := c.viewOf(caller)
	if found != nil && found.upstream.link != nil && shows(view, promptTarget(found)) {
		return found, nil
	} else if found != nil {
		g.recordHidden(ctx, caller, view, promptTarget(found))
	}
	var names []string
	for _, e := range c.prompts() {
		if e.upstream.phase != down && shows(view, promptTarget(e)) {
			names = append(names, e.name)
		}
	}
	if meant, ok := suggest.Closest(name, names); ok {
		return nil, wire.Errorf(wire.CodeInvalidParams, "unknown prompt %.128q; did you mean `%s`?", name, meant)
	}
	return nil, wire.Errorf(wire.CodeInvalidParams, "unknown prompt %.128q; list the prompts to see their names", name)
}

func (g *Gateway) getPrompt(ctx context.Context, caller Caller, request endpoint.Request) (json.RawMessage, error) {
	e, err := g.findPrompt(ctx, caller, request.Params.Text("name"))
	if err != nil {
		return nil, err
	}
	arguments, err := checkPromptArguments(e.tool.fields.Get("arguments"), request.Params.Get("arguments"))
	if err != nil {
		return nil, wire.Errorf(wire.CodeInvalidParams, "the arguments do not fit the prompt `%s`: %v", e.name, err)
	}
	if err := g.allow(ctx, caller, promptTarget(e), arguments); err != nil {
		return nil, err
	}
	params := wire.Object{{Key: "name", Value: wire.String(e.tool.name)}, {Key: "arguments", Value: arguments}}
	return g.relay(ctx, e.upstream, errand{caller.Name, wire.MethodGetPrompt, params, request.Meta, true})
}

// checkPromptArguments returns the arguments to send, written from what was checked.
func checkPromptArguments(declaration, given json.RawMessage) (json.RawMessage, error) {
	var arguments wire.Object
	if !wire.Absent(given) {
		var err error
		if arguments, err = wire.ParseObject(given); err != nil {
			return nil, err
		}
	}
	var names, faults []string
	declared, _ := wire.ParseArray(declaration)
	for _, raw := range declared {
		argument, _ := wire.ParseObject(raw)
		name := argument.Text("name")
		if names = append(names, name); string(argument.Get("required")) == "true" && arguments.Get(name) == nil {
			faults = append(faults, fmt.Sprintf("`%.64s` is required", name))
		}
	}
	for _, argument := range arguments[:min(len(arguments), len(names)+5)] {
		if slices.Contains(names, argument.Key) {
			if argument.Value[0] != '"' {
				faults = append(faults, fmt.Sprintf("`%.64s` must be a string", argument.Key))
			}
		} else if meant, ok := suggest.Closest(argument.Key, names); ok {
			faults = append(faults, fmt.Sprintf("`%.64s` is unknown (did you mean `%s`?)", argument.Key, meant))
		} else {
			faults = append(faults, fmt.Sprintf("`%.64s` is unknown", argument.Key))
		}
	}
	if faults != nil {
		return nil, errors.New(strings.Join(faults, "; "))
	}
	return arguments.JSON(), nil
}

// complete asks the upstream that owns a prompt or a template for suggestions.
func (g *Gateway) complete(ctx context.Context, caller Caller, request endpoint.Request) (json.RawMessage, error) {
	var owner *member
	ref := request.Params.Object("ref")
	checked := wire.Object{{Key: "type", Value: ref.Get("type")}}
	switch ref.Text("type") {
	case "ref/prompt":
		e, err := g.findPrompt(ctx, caller, ref.Text("name"))
		if err != nil {
			return nil, err
		}
		owner, checked = e.upstream, checked.With("name", wire.String(e.tool.name))
	case "ref/resource":
		uri := ref.Text("uri")
		owners := g.keepersOf(ctx, caller, policy.Template, uri)
		if len(owners) == 0 {
			return nil, wire.Errorf(wire.CodeInvalidParams, "unknown resource template %.256q", uri)
		}
		owner, checked = owners[0], checked.With("uri", wire.String(uri))
	default:
		return nil, wire.Errorf(wire.CodeInvalidParams, `params: "ref" must have the type ref/prompt or ref/resource`)
	}
	params := wire.Object{
		{Key: "ref", Value: checked.JSON()}, {Key: "argument", Value: request.Params.Get("argument")}, {Key: "context", Value: request.Params.Get("context")},
	}
	result, err := g.relay(ctx, owner, errand{caller.Name, wire.MethodComplete, params, request.Meta, false})
	if refusal, ok := errors.AsType[*wire.Error](err); ok && refusal.Code == wire.CodeMethodNotFound {
		return json.RawMessage(`{"completion":{"values":[]}}`), nil // It was the gateway that offered completions.
	} else if err != nil {
		return nil, err
	}
	return withoutHiddenCompletions(g.catalog.Load().viewOf(caller), owner.name, params, result), nil
}

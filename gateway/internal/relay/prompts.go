package relay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/gateway/internal/authz"
	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/suggest"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// ListPrompts answers prompts/list.
func (r *Relay) ListPrompts(ctx context.Context, p *peer.Peer) json.RawMessage {
	c := r.Registry.AwaitList(ctx, p, (*catalog.Catalog).Listable)
	var definitions []json.RawMessage
	for _, e := range c.ListedPrompts(c.PolicyFor(p)) {
		definitions = append(definitions, e.Describe(e.Tool.Fields).JSON())
	}
	return c.ListResult(p, "prompts", definitions)
}

// GetPrompt answers prompts/get.
func (r *Relay) GetPrompt(ctx context.Context, p *peer.Peer) (json.RawMessage, error) {
	c, e, err := r.findPrompt(ctx, p, p.Request.Params.Text("name"))
	if err != nil {
		return nil, err
	}
	arguments, err := checkPromptArguments(e.Tool.Fields.Get("arguments"), p.Request.Params.Get("arguments"))
	if err != nil {
		return nil, wire.Errorf(wire.CodeInvalidParams, "the arguments do not fit the prompt `%s`: %v", e.Name, err)
	}
	if err := r.authorize(ctx, c, p, authz.Request{Target: e.Target, Arguments: arguments}); err != nil {
		return nil, err
	}
	return send(ctx, p, e.Upstream, wire.Object{{Key: "name", Value: wire.String(e.Tool.Name)}, {Key: "arguments", Value: arguments}}, true)
}

// findPrompt returns a prompt that the caller may see, once its upstream has started.
func (r *Relay) findPrompt(ctx context.Context, p *peer.Peer, name string) (c *catalog.Catalog, found *catalog.Entry, err error) {
	final := false
	c, err = r.Registry.AwaitName(ctx, p, name, func(c *catalog.Catalog) bool {
		found, final = c.Prompt(name)
		return final
	})
	if err != nil {
		return nil, nil, err
	}
	if !final {
		return nil, nil, &outcome.UnlistedError{Why: "the prompt's server was still starting when its timeout passed"}
	}
	rules := c.PolicyFor(p)
	if found != nil {
		if found.Upstream.Backend.Started() && authz.Visible(rules, found.Target) {
			return c, found, nil
		}
		r.recordHidden(ctx, c, p, found.Target)
	}
	var names []string
	for _, e := range c.ListedPrompts(rules) {
		names = append(names, e.Name)
	}
	if meant, ok := suggest.Closest(name, names); ok {
		return nil, nil, wire.Errorf(wire.CodeInvalidParams, "unknown prompt %.128q; did you mean `%s`?", name, meant)
	}
	return nil, nil, wire.Errorf(wire.CodeInvalidParams, "unknown prompt %.128q; list the prompts to see their names", name)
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
		names = append(names, name)
		if string(argument.Get("required")) == "true" && arguments.Get(name) == nil {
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

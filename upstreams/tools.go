package upstreams

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// Limits on a list, so that an endless cursor ends.
const (
	maxPages     = 10_000
	maxListBytes = 256 << 20
)

// A Listing is what a server offers.
type Listing struct {
	// Revision is the version of MCP in which mcpgate speaks to the server.
	Revision string
	// Instructions are the server's advice to a model, if it has any.
	Instructions string
	Tools        []Tool
	Prompts      []Prompt
}

// A Prompt is one entry of a server's list of prompts.
type Prompt struct {
	Name string
	// Definition is the whole entry, as the server wrote it.
	Definition json.RawMessage
}

// A Tool is one entry of a server's list.
type Tool struct {
	Name string
	// Definition is the whole entry, as the server wrote it.
	Definition json.RawMessage
}

func (c *conn) listing(ctx context.Context) (Listing, error) {
	tools, err := c.list(ctx, "tools")
	if err != nil {
		return Listing{}, fmt.Errorf("tools/list: %w", err)
	}
	listing := Listing{Revision: string(c.revision), Instructions: c.instructions, Tools: tools}
	if wire.Absent(c.capabilities.Get("prompts")) {
		return listing, nil
	}
	prompts, err := c.list(ctx, "prompts")
	if err != nil {
		c.log.Warn("cannot read the list of prompts", "error", c.secrets.hideIn(err))
	}
	for _, prompt := range prompts {
		listing.Prompts = append(listing.Prompts, Prompt(prompt))
	}
	return listing, nil
}

func (c *conn) list(ctx context.Context, kind string) ([]Tool, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, listTimeout, errTooSlow)
	defer cancel()
	var (
		definitions []json.RawMessage
		cursor      json.RawMessage
		cursors     = map[string]bool{}
		size        int
	)
	for range maxPages {
		raw, err := c.request(ctx, kind+"/list", wire.Object{{Key: "cursor", Value: cursor}}.JSON())
		if answer, ok := errors.AsType[*RPCError](err); ok && answer.Code == wire.CodeMethodNotFound && cursor == nil {
			return nil, nil // A server of only prompts or resources.
		}
		if err != nil {
			return nil, err
		}
		if size += len(raw); size > maxListBytes {
			return nil, fmt.Errorf("the list is larger than the limit of %d MiB", maxListBytes>>20)
		}
		var page []json.RawMessage
		if page, cursor, err = readPage(raw, kind); err != nil {
			return nil, err
		}
		definitions = append(definitions, page...)
		if wire.Absent(cursor) || string(cursor) == `""` {
			return c.named(definitions), nil
		}
		if cursors[string(cursor)] {
			return nil, errors.New("the server repeats a cursor, so its list never ends")
		}
		cursors[string(cursor)] = true
	}
	return nil, fmt.Errorf("the list is longer than the limit of %d pages", maxPages)
}

func readPage(raw json.RawMessage, kind string) (definitions []json.RawMessage, cursor json.RawMessage, err error) {
	result, err := wire.ParseObject(raw)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the result: %w", err)
	}
	// Go servers write an empty list as null.
	if tools := result.Get(kind); string(tools) != "null" {
		if definitions, err = wire.ParseArray(tools); err != nil {
			return nil, nil, fmt.Errorf("cannot read %q in the result: %w", kind, err)
		}
	}
	return definitions, result.Get("nextCursor"), nil
}

// named keeps the entries that a call could address.
func (c *conn) named(definitions []json.RawMessage) []Tool {
	tools := make([]Tool, 0, len(definitions))
	taken := make(map[string]bool, len(definitions))
	for i, definition := range definitions {
		fields, err := wire.ParseObject(definition)
		name := fields.Text("name")
		switch {
		case err != nil:
		case name == "":
			err = errors.New("it has no name")
		case taken[name]:
			err = errors.New("an earlier tool has the same name")
		default:
			taken[name] = true
			tools = append(tools, Tool{Name: name, Definition: definition})
			continue
		}
		c.log.Warn("tool set aside", "position", i+1, "tool", name, "reason", err)
	}
	return tools
}

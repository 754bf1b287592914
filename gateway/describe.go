package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// capabilities are all that mcpgate relays, and not those of the moment's
// upstreams: a handshake is for good, while upstreams come and go.
const capabilities = `{"tools":{"listChanged":true},"prompts":{"listChanged":true},` +
	`"resources":{"subscribe":true,"listChanged":true},"completions":{},"logging":{}}`

const (
	// maxInstructionBytes is for all upstreams together. They sit in the
	// model's context for the whole of each conversation.
	maxInstructionBytes = 16 << 10
	// greetingWait is how long after the start a handshake waits for the
	// instructions of upstreams that were never seen.
	greetingWait = time.Second
)

// describe answers initialize and server/discover.
func (g *Gateway) describe(ctx context.Context, caller Caller) json.RawMessage {
	patience, cancel := context.WithDeadline(ctx, g.started.Add(min(greetingWait, g.listWait)))
	defer cancel()
	c, _ := g.await(patience, func(c *catalog) bool { return !c.has(isUnseen) })
	description := wire.Object{{Key: "capabilities", Value: json.RawMessage(capabilities)}}
	if text := c.instructions(caller); text != "" {
		description = description.With("instructions", wire.String(text))
	}
	return description.JSON()
}

// instructions merges those of the upstreams that the caller has any use of.
func (c *catalog) instructions(caller Caller) string {
	view := c.viewOf(caller)
	var speakers []*member
	for i := range c.members {
		m := &c.members[i]
		usable := view == nil ||
			slices.ContainsFunc(c.entries, func(e *entry) bool { return e.upstream == m && e.shownTo(view) }) ||
			slices.ContainsFunc(c.prompts(), func(e *entry) bool { return e.upstream == m && shows(view, promptTarget(e)) })
		if m.phase != down && usable && strings.TrimSpace(m.listing.Instructions) != "" {
			speakers = append(speakers, m)
		}
	}
	share := fairShare(speakers)
	sections := make([]string, len(speakers))
	for i, m := range speakers {
		text := m.listing.Instructions
		if len(text) > share {
			text = strings.ToValidUTF8(text[:share], "") + "… (cut)"
		}
		switch {
		case m.prefix != "":
			text = fmt.Sprintf("## %s (its names start with `%s`)\n\n%s", m.name, legal(m.prefix), text)
		case len(c.members) > 1:
			text = fmt.Sprintf("## %s\n\n%s", m.name, text)
		}
		sections[i] = text
	}
	return strings.Join(sections, "\n\n")
}

// fairShare returns the length to cut at, so that only the longest are cut.
func fairShare(speakers []*member) int {
	lengths := make([]int, len(speakers))
	for i, m := range speakers {
		lengths[i] = len(m.listing.Instructions)
	}
	slices.Sort(lengths)
	left := maxInstructionBytes
	for i, length := range lengths {
		if share := left / (len(lengths) - i); length > share {
			return share
		}
		left -= length
	}
	return maxInstructionBytes
}

// listResult is a whole list in one page, since some clients read only the
// first. A stateless client may cache it for as long as every upstream allows.
func (g *Gateway) listResult(ctx context.Context, key string, items []json.RawMessage) json.RawMessage {
	result := wire.Object{{Key: key, Value: wire.Array(items...)}}
	if isStateless(ctx) {
		// Approvals and the policy change without the upstreams' knowing.
		ttl := time.Minute
		for _, m := range g.seenFrom(ctx).members {
			if ttl = min(ttl, m.listing.TTL); m.phase != live {
				ttl = 0
			}
		}
		result = result.With("ttlMs", strconv.AppendInt(nil, ttl.Milliseconds(), 10))
	}
	return result.JSON()
}

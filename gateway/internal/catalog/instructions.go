package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/gateway/internal/authz"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
)

// maxInstructionBytes is for all upstreams together. They sit in the model's
// context for the whole of each conversation.
const maxInstructionBytes = 16 << 10

// Instructions merges those of the upstreams that the caller has any use of.
func (c *Catalog) Instructions(p *peer.Peer) string {
	rules := c.PolicyFor(p)
	var sources []*Upstream
	for i := range c.Upstreams {
		u := &c.Upstreams[i]
		visible := func(e *Entry) bool { return e.Upstream == u && authz.Visible(rules, e.Target) }
		usable := rules == nil || slices.ContainsFunc(c.Entries, visible) || slices.ContainsFunc(c.prompts(), visible)
		if u.Phase != Down && usable && strings.TrimSpace(u.Listing.Instructions) != "" {
			sources = append(sources, u)
		}
	}
	share := fairShare(sources)
	sections := make([]string, len(sources))
	for i, u := range sources {
		text := u.Listing.Instructions
		if len(text) > share {
			text = strings.ToValidUTF8(text[:share], "") + "… (cut)"
		}
		switch {
		case u.Prefix != "":
			text = fmt.Sprintf("## %s (its names start with `%s`)\n\n%s", u.Name, legalName(u.Prefix), text)
		case len(c.Upstreams) > 1:
			text = fmt.Sprintf("## %s\n\n%s", u.Name, text)
		}
		sections[i] = text
	}
	return strings.Join(sections, "\n\n")
}

// fairShare returns the length to cut at, so that only the longest are cut.
func fairShare(sources []*Upstream) int {
	lengths := make([]int, len(sources))
	for i, u := range sources {
		lengths[i] = len(u.Listing.Instructions)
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

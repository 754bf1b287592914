package catalog

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/mcpgate/mcpgate/gateway/internal/authz"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
)

const (
	// maxInstructionBytes is for the texts of all upstreams together, where the caller's
	// row has no limit. They sit in the model's context for the whole of each conversation.
	maxInstructionBytes = 16 << 10

	cutMark          = "… (cut)"
	sectionSeparator = "\n\n"
)

// A section is one upstream's part of the instructions.
type section struct{ heading, text string }

// A unit says how much of a limit a character takes.
type unit func(rune) int

// Instructions merges those of the upstreams that the caller has any use of. If
// they pass the caller's limit, only the longest are cut.
func (c *Catalog) Instructions(p *peer.Peer) string {
	sections := c.sections(p)
	row, _ := c.Models.Resolve(p.Caller) // Only a bad profile fails, and the list reports that.
	if row.MaxInstructions > 0 {
		sections = fit(sections, row.MaxInstructions)
	} else {
		cut(sections, utf8.RuneLen, fairShare(sections, utf8.RuneLen, maxInstructionBytes), 0)
	}
	texts := make([]string, len(sections))
	for i, s := range sections {
		texts[i] = s.heading + s.text
	}
	return strings.Join(texts, sectionSeparator)
}

func (c *Catalog) sections(p *peer.Peer) []section {
	offered, err := c.forToolset(p)
	if err != nil {
		return nil
	}
	rules := c.PolicyFor(p)
	var sections []section
	for i := range c.Upstreams {
		u := &c.Upstreams[i]
		visible := func(e *Entry) bool { return e.Upstream == u && authz.Visible(rules, e.Target) }
		usable := slices.ContainsFunc(offered.Entries, visible) || offered == c && (rules == nil || slices.ContainsFunc(c.prompts(), visible))
		if u.Phase == Down || !usable || strings.TrimSpace(u.Listing.Instructions) == "" {
			continue
		}
		s := section{text: u.Listing.Instructions}
		switch {
		case u.Prefix != "":
			s.heading = fmt.Sprintf("## %s (its names start with `%s`)\n\n", u.Name, legalName(u.Prefix))
		case len(c.Upstreams) > 1:
			s.heading = fmt.Sprintf("## %s\n\n", u.Name)
		}
		sections = append(sections, s)
	}
	return sections
}

// fit keeps the whole, with its headings and marks, within a client's limit. The
// last sections are left out if there is no room for a character of each.
func fit(sections []section, limit int) []section {
	chars := unit(utf16.RuneLen)
	mark, separator := chars.length(cutMark), len(sectionSeparator)
	room, kept := limit+separator, 0
	for _, s := range sections {
		left := room - separator - chars.length(s.heading)
		if left < (kept+1)*(mark+1) {
			break
		}
		room, kept = left, kept+1
	}
	cut(sections[:kept], chars, fairShare(sections[:kept], chars, room), mark)
	return sections[:kept]
}

// fairShare returns the greatest length at which the texts together fit the room.
func fairShare(sections []section, u unit, room int) int {
	lengths := make([]int, len(sections))
	for i, s := range sections {
		lengths[i] = u.length(s.text)
	}
	slices.Sort(lengths)
	left := room
	for i, length := range lengths {
		if share := left / (len(lengths) - i); length > share {
			return share
		}
		left -= length
	}
	return room
}

// cut shortens and marks each text that is longer than share, of which the mark takes reserved.
func cut(sections []section, u unit, share, reserved int) {
	for i, s := range sections {
		if u.length(s.text) > share {
			sections[i].text = u.prefix(s.text, share-reserved) + cutMark
		}
	}
}

func (u unit) length(text string) (length int) {
	for _, r := range text {
		length += u(r)
	}
	return length
}

func (u unit) prefix(text string, length int) string {
	for i, r := range text {
		if length -= u(r); length < 0 {
			return text[:i]
		}
	}
	return text
}

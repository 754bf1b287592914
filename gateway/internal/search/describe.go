package search

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/internal/bm25"
)

const (
	// maxDirectoryBytes is for what the description of search_tools says of all upstreams together.
	maxDirectoryBytes = 3000
	// maxPurposeBytes is for one of them.
	maxPurposeBytes = 160
)

// describeUpstreams names the upstreams that have a tool for the caller, a line each,
// and says what each is for in as many words as there is room for.
func describeUpstreams(view *catalog.View) string {
	var all []*catalog.Upstream
	tools := map[*catalog.Upstream][]*catalog.Tool{}
	room := maxDirectoryBytes
	for _, e := range view.Entries {
		if !view.Shows(e) {
			continue
		}
		if tools[e.Upstream] == nil {
			all, room = append(all, e.Upstream), room-len(e.Upstream.Name+": \n")
		}
		tools[e.Upstream] = append(tools[e.Upstream], e.Tool)
	}
	var text strings.Builder
	for i, u := range all {
		if text.Len() > maxDirectoryBytes {
			fmt.Fprintf(&text, "and %d more", len(all)-i)
			break
		}
		line := u.Name
		if purpose := purposeOf(u, tools[u], min(room/len(all), maxPurposeBytes)); purpose != "" {
			line += ": " + purpose
		}
		text.WriteString(line + "\n")
	}
	return cmp.Or(strings.TrimSpace(text.String()), "none is available now")
}

// purposeOf returns the first sentence of an upstream's instructions if that fits,
// and otherwise the words that its tools' names have most often.
func purposeOf(u *catalog.Upstream, tools []*catalog.Tool, room int) string {
	line, _, _ := strings.Cut(strings.TrimSpace(u.Listing.Instructions), "\n")
	if sentence, _, _ := strings.Cut(line, ". "); len(sentence) <= room && strings.Count(sentence, " ") >= 3 && !strings.HasPrefix(sentence, "#") {
		return sentence
	}
	// These verbs are in the names of any server's tools.
	common := append(bm25.Words(u.Name), "get", "list", "create", "update", "delete", "add", "remove", "set", "api", "tool", "mcp")
	var words []string
	counts := map[string]int{}
	for _, t := range tools {
		name := t.Stem()
		parts := bm25.Words(name)
		for _, word := range parts {
			if len(word) < 3 || slices.Contains(common, word) || len(parts) > 1 && word == strings.ToLower(name) {
				continue
			}
			if singular := strings.TrimSuffix(word, "s"); counts[singular] > 0 {
				word = singular
			} else if counts[word+"s"] > 0 {
				word += "s"
			}
			if counts[word] == 0 {
				words = append(words, word)
			}
			counts[word]++
		}
	}
	slices.SortStableFunc(words, func(a, b string) int { return counts[b] - counts[a] })
	purpose := ""
	for _, word := range words {
		if len(purpose)+len(word) > room {
			break
		}
		purpose += word + ", "
	}
	return strings.TrimSuffix(purpose, ", ")
}

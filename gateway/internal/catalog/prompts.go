package catalog

import (
	"slices"

	"github.com/mcpgate/mcpgate/gateway/internal/authz"
	"github.com/mcpgate/mcpgate/policy"
)

// promptEntries names the prompts by the rules for tools, so each is held in a [Tool].
func promptEntries(all []Upstream) []*Entry {
	var entries []*Entry
	for i := range all {
		for _, listed := range all[i].Listing.Prompts {
			entries = append(entries, &Entry{
				Upstream: &all[i], Tool: &Tool{Name: listed.Name, Fields: ListableFields(listed.Definition)},
				Target: policy.Target{Kind: policy.Prompt, Upstream: all[i].Name, Name: listed.Name},
			})
		}
	}
	assignNames(entries)
	return entries
}

// ListedPrompts returns the prompts of a caller's list.
func (c *Catalog) ListedPrompts(rules *policy.View) []*Entry {
	return slices.DeleteFunc(slices.Clone(c.prompts()), func(e *Entry) bool { return e.Upstream.Phase == Down || !authz.Visible(rules, e.Target) })
}

// Prompt returns the prompt of that name, or nil. That is final unless an
// upstream that is still starting could change it.
func (c *Catalog) Prompt(name string) (e *Entry, final bool) {
	if i := slices.IndexFunc(c.prompts(), func(e *Entry) bool { return e.Name == name }); i >= 0 {
		e = c.prompts()[i]
	}
	return e, c.isFinal(name, e)
}

package gateway

import (
	"context"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/seal"
)

// An UpstreamState says whether an upstream answers.
type UpstreamState string

// The states of an upstream.
const (
	UpstreamStarting UpstreamState = "starting"
	UpstreamUp       UpstreamState = "up"
	UpstreamDown     UpstreamState = "down"
)

// A ToolState says whether a tool is in callers' lists.
type ToolState string

// The states of a tool.
const (
	ToolServed   ToolState = "served"
	ToolHidden   ToolState = "hidden"    // by a [Curation]
	ToolSetAside ToolState = "set_aside" // it cannot be sealed
	ToolWithheld ToolState = "withheld"  // until it is approved
)

func (p phase) state() UpstreamState {
	switch {
	case p == live:
		return UpstreamUp
	case p.starting():
		return UpstreamStarting
	}
	return UpstreamDown
}

// An UpstreamStatus says whether an upstream answers, and what is served of it.
type UpstreamStatus struct {
	Name  string        `json:"name"`
	State UpstreamState `json:"state"`
	// Error says why it is down.
	Error string `json:"error,omitempty"`
	// Revision is the version of MCP in which it is spoken to.
	Revision string       `json:"revision,omitempty"`
	Pinned   bool         `json:"pinned"`
	Tools    []ToolStatus `json:"tools"`
	// Notes name the prompts and instructions that are withheld, and the globs
	// and overrides that match nothing.
	Notes []string `json:"notes"`
}

// A ToolStatus says what becomes of one tool of an upstream that is up.
type ToolStatus struct {
	// Name is the upstream's own, and ListedAs the one that callers use.
	Name     string    `json:"name"`
	ListedAs string    `json:"listed_as,omitempty"`
	State    ToolState `json:"state"`
	// Reason says why it is not served.
	Reason string `json:"reason,omitempty"`
}

// Status describes each upstream once none is starting, or as they are when ctx
// ends. It is for the operator: the caller only picks the contracts, and what
// it says of unapproved tools is not for a model.
func (g *Gateway) Status(ctx context.Context, caller Caller) ([]UpstreamStatus, error) {
	c, _ := g.await(ctx, func(c *catalog) bool {
		return !slices.ContainsFunc(c.members, func(m member) bool { return m.phase.starting() })
	})
	row, err := c.models.Resolve(caller)
	if err != nil {
		return nil, err
	}
	statuses := make([]UpstreamStatus, len(c.members))
	for i := range c.members {
		m := &c.members[i]
		s := UpstreamStatus{Name: m.name, State: m.phase.state(), Pinned: m.approval.pinned, Tools: []ToolStatus{}, Notes: []string{}}
		if s.State == UpstreamUp {
			s.Revision = m.listing.Revision
			s.describe(m, c.entries, c.models.sealing(row))
		} else if s.State == UpstreamDown && m.err != nil {
			s.Error = m.err.Error()
		}
		statuses[i] = s
	}
	return statuses, nil
}

func (s *UpstreamStatus) describe(m *member, entries []*entry, opts seal.Options) {
	a := &m.approval
	own := map[string]*entry{}
	for _, e := range entries {
		if e.upstream == m {
			own[e.tool.name] = e
		}
	}
	for _, said := range a.said.Tools {
		t := ToolStatus{Name: said.Name, State: ToolWithheld}
		switch e, hidden := own[said.Name], a.curation.Hides(said.Name); {
		case hidden != "":
			t.State, t.Reason = ToolHidden, hidden
		case e == nil && !a.pinned:
			t.Reason = "require_lock is set, and its upstream has no pin"
		case e == nil:
			t.Reason = "it is new since its upstream was approved"
		case e.tool.withheld:
			t.Reason = "it has changed since it was approved"
		case e.tool.contract(opts) == nil:
			_, err := e.tool.seal(opts)
			t.State, t.Reason = ToolSetAside, a.redact(err.Error())
		default:
			t.State, t.ListedAs = ToolServed, e.name
			for _, text := range unmatchedIn(e.tool.contract(opts)) {
				s.Notes = append(s.Notes, "overrides of "+said.Name+": "+text)
			}
		}
		s.Tools = append(s.Tools, t)
	}
	slices.SortFunc(s.Tools, func(a, b ToolStatus) int { return strings.Compare(a.Name, b.Name) })

	served := map[string]bool{}
	for _, prompt := range m.listing.Prompts {
		served[prompt.Name] = true
	}
	for _, prompt := range a.said.Prompts {
		if !served[prompt.Name] {
			s.Notes = append(s.Notes, "the prompt "+prompt.Name+" is withheld until it is approved")
		}
	}
	if a.said.Instructions != "" && m.listing.Instructions == "" {
		s.Notes = append(s.Notes, "the instructions are withheld until they are approved")
	}
	s.Notes = append(append(s.Notes, a.unmatched()...), m.editor.unmatched(m.tools)...)
}

// unmatchedIn describes the overrides of a schema that found nothing to change.
func unmatchedIn(contract *seal.Contract) []string {
	var texts []string
	for _, change := range contract.Changes() {
		if change.Rule == "override-unmatched" {
			texts = append(texts, strings.TrimPrefix(change.Path+": "+change.Message, ": "))
		}
	}
	return texts
}

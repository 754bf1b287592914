package gateway

import (
	"context"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/internal/telemetry"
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
	ToolHidden   ToolState = "hidden"    // by a [Curation] or a toolset
	ToolSetAside ToolState = "set_aside" // it cannot be sealed
	ToolWithheld ToolState = "withheld"  // until it is approved
)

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
	// Tokens estimates what a served tool costs in each request to a model.
	Tokens int `json:"tokens,omitempty"`
	// Reason says why it is not served.
	Reason string `json:"reason,omitempty"`
}

// Status describes each upstream once none is starting, or as they are when ctx
// ends. It is for the operator: the caller only picks the contracts, and what
// it says of unapproved tools is not for a model.
func (g *Gateway) Status(ctx context.Context, caller Caller) ([]UpstreamStatus, error) {
	p := caller.peer()
	c, _ := g.registry.Await(ctx, p, (*catalog.Catalog).Started)
	view, err := c.ViewOf(p)
	if err != nil {
		return nil, err
	}
	statuses := make([]UpstreamStatus, len(c.Upstreams))
	for i := range c.Upstreams {
		u := &c.Upstreams[i]
		s := UpstreamStatus{Name: u.Name, State: UpstreamState(u.Phase.State()), Pinned: u.Pinned, Tools: []ToolStatus{}, Notes: []string{}}
		if s.State == UpstreamUp {
			s.Revision = u.Listing.Revision
			s.describeTools(u, c, view)
			s.addNotes(u)
		} else if s.State == UpstreamDown && u.Err != nil {
			s.Error = u.Err.Error()
		}
		statuses[i] = s
	}
	return statuses, nil
}

func (s *UpstreamStatus) describeTools(u *catalog.Upstream, c *catalog.Catalog, view *catalog.View) {
	own, opts := map[string]*catalog.Entry{}, view.Sealing
	for _, e := range c.Entries {
		if e.Upstream == u {
			own[e.Tool.Name] = e
		}
	}
	for _, reported := range u.Reported.Tools {
		t := ToolStatus{Name: reported.Name, State: ToolWithheld}
		switch e, hidden := own[t.Name], u.Curation.Hides(t.Name); {
		case hidden != "":
			t.State, t.Reason = ToolHidden, hidden
		case e == nil && !u.Pinned:
			t.Reason = "require_lock is set, and its upstream has no pin"
		case e == nil:
			t.Reason = "it is new since its upstream was approved"
		case e.Tool.Withheld:
			t.Reason = "it has changed since it was approved"
		case !view.Has(e.Name):
			t.State, t.Reason = ToolHidden, "it is not in the toolset"
		case e.Tool.Contract(opts) == nil:
			_, err := e.Tool.Seal(opts)
			t.State, t.Reason = ToolSetAside, u.Redact(err.Error())
		default:
			t.State, t.ListedAs = ToolServed, e.Name
			if e.ForApp() {
				s.Notes = append(s.Notes, t.Name+" is for its server's app, and no model is offered it")
			} else {
				t.Tokens = e.Tokens(e.Tool.Contract(opts))
			}
			for _, text := range catalog.UnmatchedOverrides(e.Tool.Contract(opts)) {
				s.Notes = append(s.Notes, "overrides of "+t.Name+": "+text)
			}
		}
		s.Tools = append(s.Tools, t)
	}
	slices.SortFunc(s.Tools, func(a, b ToolStatus) int { return strings.Compare(a.Name, b.Name) })
}

func (s *UpstreamStatus) addNotes(u *catalog.Upstream) {
	served := map[string]bool{}
	for _, prompt := range u.Listing.Prompts {
		served[prompt.Name] = true
	}
	for _, prompt := range u.Reported.Prompts {
		if !served[prompt.Name] {
			s.Notes = append(s.Notes, "the prompt "+prompt.Name+" is withheld until it is approved")
		}
	}
	if u.Reported.Instructions != "" && u.Listing.Instructions == "" {
		s.Notes = append(s.Notes, "the instructions are withheld until they are approved")
	}
	for _, kept := range u.Kept {
		s.Notes = append(s.Notes, kept+" has drifted, and is served as it was approved")
	}
	s.Notes = append(s.Notes, u.Unmatched()...)
}

// state is what the gauges show.
func (g *Gateway) state() telemetry.State {
	state := telemetry.State{Sessions: g.endpoint.SessionCount(), CallsInFlight: int(g.callsInFlight.Load())}
	for _, u := range g.registry.Current().Upstreams {
		state.Upstreams = append(state.Upstreams, telemetry.UpstreamState{Name: u.Name, Up: u.Phase == catalog.Live, ToolsWithheld: countWithheld(&u)})
	}
	return state
}

// countWithheld counts the tools that a server lists, and that would be served if they were approved.
func countWithheld(u *catalog.Upstream) (count int) {
	if u.Reported == nil {
		return 0
	}
	approved := map[string]bool{}
	for _, t := range u.Tools {
		approved[t.Name] = !t.Withheld
	}
	for _, t := range u.Reported.Tools {
		if !approved[t.Name] && u.Curation.Hides(t.Name) == "" {
			count++
		}
	}
	return count
}

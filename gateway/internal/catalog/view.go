package catalog

import (
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/gateway/internal/authz"
	"github.com/mcpgate/mcpgate/gateway/internal/models"
	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/suggest"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/seal"
)

// A View is a catalog as one caller has it.
type View struct {
	*Catalog
	Peer *peer.Peer
	// Rules are the policy's for this caller. Nil allows everything.
	Rules *policy.View
	// Row is the caller's in the model table, and Sealing follows from it.
	Row     models.Row
	Sealing seal.Options
}

// ViewOf fails only for a caller that names a profile or a toolset that does not exist.
func (c *Catalog) ViewOf(p *peer.Peer) (*View, error) {
	row, err := c.Models.Resolve(p.Caller)
	if err != nil {
		return nil, err
	}
	if c, err = c.forToolset(p); err != nil {
		return nil, err
	}
	return &View{Catalog: c, Peer: p, Rules: c.PolicyFor(p), Row: row, Sealing: c.Models.Sealing(row)}, nil
}

// Has reports whether the catalog has a tool of that name, whether or not the caller may see it.
func (v *View) Has(name string) bool { return v.byName[name] != nil }

// Shows reports whether the caller's model may see a tool, without sealing it.
func (v *View) Shows(e *Entry) bool { return !e.Tool.ui.notForModel && v.offers(e) }

// offers reports whether the caller has a tool, for its model or for an app.
func (v *View) offers(e *Entry) bool {
	return e.Upstream.Phase != Down && !e.Tool.Withheld && authz.Visible(v.Rules, e.Target)
}

// Contract returns the caller's contract for a tool, or nil if the tool is not for it to see.
func (v *View) Contract(e *Entry) *seal.Contract {
	if !v.Shows(e) {
		return nil
	}
	return e.Tool.Contract(v.Sealing)
}

// Listed yields the tools of the caller's list, with their contracts.
func (v *View) Listed() iter.Seq2[*Entry, *seal.Contract] {
	return func(yield func(*Entry, *seal.Contract) bool) {
		for _, e := range v.Entries {
			if contract := v.Contract(e); contract != nil && !yield(e, contract) {
				return
			}
		}
	}
}

// Definition is the upstream's own, but for the name, the input schema and the origin.
func (v *View) Definition(e *Entry, contract *seal.Contract) json.RawMessage {
	definition := e.Describe(e.Tool.Fields.With("inputSchema", contract.Schema()))
	if e.Tool.Override.AlwaysList {
		definition = definition.With("_meta", definition.Object("_meta").With("anthropic/alwaysLoad", json.RawMessage("true")).JSON())
	}
	if v.Peer.Stateless() {
		definition = e.Tool.withOutputSchema(definition)
	}
	return v.WithUI(e, v.withTaskSupport(e, definition)).JSON()
}

// Describe gives the fields of a definition the entry's listed name, and its origin in _meta.
func (e *Entry) Describe(fields wire.Object) wire.Object {
	origin := wire.Object{{Key: "upstream", Value: wire.String(e.Upstream.Name)}, {Key: string(e.Target.Kind), Value: wire.String(e.Tool.Name)}}
	meta := fields.Object("_meta").With("mcpgate/origin", origin.JSON())
	return fields.With("name", wire.String(e.Name)).With("_meta", meta.JSON())
}

// Find returns a tool and its contract. One that the policy hides looks unknown
// to the caller. If the catalog has the name, its entry comes with an error too.
func (v *View) Find(name string) (*Entry, *seal.Contract, error) {
	e, err := v.lookUp(name)
	if err != nil {
		return nil, nil, err
	}
	if e == nil {
		return nil, nil, v.unknown(name)
	}
	if verdict := v.Rules.Foresee(e.Target); verdict.Effect == policy.Deny {
		denial := authz.DenialOf(verdict)
		denial.ReportedAs = v.unknown(name)
		return e, nil, denial
	}
	if e.Tool.Withheld {
		return e, nil, e.Unapproved()
	}
	if contract := e.Tool.Contract(v.sealingOf(e)); contract != nil {
		return e, contract, nil
	}
	return e, nil, v.unknown(name)
}

func (v *View) unknown(name string) error {
	if meant, ok := v.Closest(name); ok {
		return fmt.Errorf("%w %.128q; did you mean `%s`?", outcome.ErrUnknownTool, name, meant)
	}
	return fmt.Errorf("%w %.128q; list the tools to see their names", outcome.ErrUnknownTool, name)
}

// Closest returns the listed name that the caller most likely meant.
func (v *View) Closest(name string) (string, bool) {
	var listed, bare []string
	for e := range v.Listed() {
		listed, bare = append(listed, e.Name), append(bare, e.Tool.Name)
	}
	if meant, ok := suggest.Closest(name, listed); ok {
		return meant, true
	}
	// Models often leave the prefix off, or put their client's before it.
	if i := strings.LastIndex(name, "__"); i >= 0 {
		name = name[i+len("__"):]
	}
	if meant, ok := suggest.Closest(name, bare); ok {
		return listed[slices.Index(bare, meant)], true
	}
	return "", false
}

// CheckListed returns an error if a call cannot be checked because its upstream has
// yet to list its tools. The name may well be right, so it is not an unknown tool.
// What the policy hides is left to [View.Find].
func (v *View) CheckListed(name string) error {
	known := v.byName[name]
	for i := range v.Upstreams {
		u := &v.Upstreams[i]
		if u.Phase == Live || !u.couldOwn(name) || known != nil && known.Upstream.Name != u.Name {
			continue
		}
		target := policy.Target{Kind: policy.Tool, Upstream: u.Name, Name: strings.TrimPrefix(name, legalName(u.Prefix)), ReadOnly: true}
		if known != nil {
			target = known.Target
		}
		switch {
		case !authz.Visible(v.Rules, target):
		case u.Phase.Starting():
			return &outcome.UnlistedError{Upstream: u.Name, Why: fmt.Sprintf("the server was still starting after %v, the upstream's timeout", u.Backend.Timeout())}
		// Without a prefix, any misspelt name could be this upstream's.
		case u.Reported == nil && u.Tools == nil && (u.Prefix != "" || len(v.Upstreams) == 1):
			return &outcome.UnlistedError{Upstream: u.Name, Why: "the server is down, and has not listed its tools"}
		}
	}
	return nil
}

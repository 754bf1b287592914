package catalog

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/upstreams"
)

// Report takes in what the upstream lists. It is the only way into a catalog for
// a tool, a prompt or instructions.
func (u *Upstream) Report(listing upstreams.Listing) {
	u.Reported = &listing
	u.Review()
}

// ListedFromPin reports whether the upstream's pin is all that is known of it. That
// is so if each caller has their own credential, as one caller's list must not be another's.
func (u *Upstream) ListedFromPin() bool { return u.Pinned && u.Backend.Credentials() != nil }

// ReportPin takes the pin for what the upstream lists, with the revision and the
// capabilities in server, if those are known yet. Each caller's own session is
// still held to the pin by [Call.CheckPin], and says whether it has resources.
func (u *Upstream) ReportPin(server upstreams.Listing) {
	u.Backend.StopListing()
	u.Phase, u.Err = Live, nil
	capabilities, _ := wire.ParseObject(server.Capabilities)
	if capabilities == nil {
		capabilities = wire.Object{{Key: "completions", Value: json.RawMessage("{}")}}
	}
	u.Report(upstreams.Listing{
		Tools: fromPin[upstreams.Tool](u.Pin.Tools), Prompts: fromPin[upstreams.Prompt](u.Pin.Prompts), Instructions: u.Pin.Instructions,
		Revision: server.Revision, Capabilities: capabilities.With("resources", json.RawMessage(`{"subscribe":true}`)).JSON(),
	})
}

// Review works out what is served, from what the upstream listed, its pin and its curation.
func (u *Upstream) Review() {
	var changed []upstreams.Tool
	u.Kept = nil
	switch {
	case u.Pin == nil && u.Reported == nil:
		return
	case u.Pin == nil:
		u.Listing = *u.Reported
	case u.Reported == nil:
		u.Listing = upstreams.Listing{Tools: fromPin[upstreams.Tool](u.Pin.Tools), Prompts: fromPin[upstreams.Prompt](u.Pin.Prompts), Instructions: u.Pin.Instructions}
	default:
		u.Listing, changed = u.compareWithPin(*u.Reported)
	}
	u.Tools = u.curate(u.Listing.Tools, changed)
	u.Listing.Tools = nil
	for _, text := range u.Unmatched() {
		u.Log.Warn(text)
	}
}

func fromPin[T lock.Listed](items []lock.Item) []T {
	listed := make([]T, len(items))
	for i, item := range items {
		listed[i] = T(item)
	}
	return listed
}

// compareWithPin returns the part of a listing that is approved, and the pinned
// definitions of the tools that have changed.
func (u *Upstream) compareWithPin(listing upstreams.Listing) (upstreams.Listing, []upstreams.Tool) {
	tools, keptTools := checkDrift(u, lock.KindTool, u.Pin.Tools, u.withSessionTools(listing.Tools))
	prompts, keptPrompts := checkDrift(u, lock.KindPrompt, u.Pin.Prompts, listing.Prompts)
	for _, name := range keptTools {
		u.Kept = append(u.Kept, "the tool "+u.Redact(name))
	}
	for _, name := range keptPrompts {
		u.Kept = append(u.Kept, "the prompt "+u.Redact(name))
	}
	reworded := listing.Instructions != "" && u.Redact(listing.Instructions) != u.Redact(u.Pin.Instructions)
	listing.Instructions = u.Redact(listing.Instructions)
	if reworded && u.KeepOnDrift && u.Pin.Instructions != "" {
		listing.Instructions, reworded = u.Redact(u.Pin.Instructions), false
		u.Kept = append(u.Kept, "the text of the instructions")
	} else if reworded {
		listing.Instructions = ""
	}
	if len(u.Kept) > 0 {
		u.Log.Warn("serving the approved definitions of what has drifted; see `mcpgate diff`", "kept", len(u.Kept))
	}
	withheldTools, withheldPrompts := len(tools.Changed)+len(tools.Added), len(prompts.Changed)+len(prompts.Added)
	if withheldTools+withheldPrompts > 0 || reworded {
		u.Log.Warn("withholding what is not approved; see `mcpgate diff`, then run `mcpgate approve`",
			"tools", withheldTools, "prompts", withheldPrompts, "instructions", reworded)
	}
	listing.Tools, listing.Prompts = tools.Approved, prompts.Approved
	return listing, tools.Changed
}

// curate makes the tools of a catalog. A withheld one is among them, with no
// contract, so that it keeps its name and a call to it can be told why.
func (u *Upstream) curate(approved, withheld []upstreams.Tool) []*Tool {
	previous := make(map[string]*Tool, len(u.Tools))
	for _, t := range u.Tools {
		previous[t.Name] = t
	}
	var tools []*Tool
	for i, listed := range slices.Concat(approved, withheld) {
		if u.Curation.Hides(listed.Name) != "" {
			continue
		}
		override, isWithheld := u.Curation.Overrides[listed.Name], i >= len(approved)
		t, ok := previous[listed.Name]
		if !ok || t.Withheld != isWithheld || !bytes.Equal(t.source, listed.Definition) || !reflect.DeepEqual(t.Override, override) {
			t = NewTool(listed, override, u.Log)
			t.Withheld = isWithheld
		}
		tools = append(tools, t)
	}
	return tools
}

// Unmatched describes what the upstream's configuration says of tools that it does not have.
func (u *Upstream) Unmatched() []string {
	var found []string
	if u.Reported != nil {
		names := make([]string, len(u.Reported.Tools))
		for i, t := range u.Reported.Tools {
			names[i] = t.Name
		}
		found = u.Curation.Unmatched(names)
	}
	if u.Extension != nil {
		found = append(found, u.Extension.Check(u.Tools)...)
	}
	return found
}

package gateway

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

// An approval stands between what an upstream says and what callers are told.
type approval struct {
	curation Curation
	redact   lock.Redactor
	log      *slog.Logger

	pin    *lock.Pin // nil if the upstream is served as found
	pinned bool      // false for the empty pin that RequireLock stands in

	// said is the upstream's last word, kept for when the pin changes. Nothing
	// of it may be served: that is what member.listing and member.tools are for.
	said *upstreams.Listing
}

// hear takes in what the upstream lists. It is the only way into the catalog
// for a tool, a prompt or instructions.
func (m *member) hear(listing upstreams.Listing) {
	m.approval.said = &listing
	m.review()
}

// review works out what is served, from what the upstream said, its pin and its curation.
func (m *member) review() {
	a := &m.approval
	var changed []upstreams.Tool
	switch {
	case a.pin == nil && a.said == nil:
		return
	case a.pin == nil:
		m.listing = *a.said
	case a.said == nil:
		m.listing = upstreams.Listing{Tools: fromPin[upstreams.Tool](a.pin.Tools), Prompts: fromPin[upstreams.Prompt](a.pin.Prompts), Instructions: a.pin.Instructions}
	default:
		m.listing, changed = a.hold(*a.said)
	}
	m.tools = a.curate(m.listing.Tools, changed, m.tools)
	m.listing.Tools = nil
	for _, text := range m.editor.unmatched(m.tools) {
		a.log.Warn(text)
	}
}

func fromPin[T lock.Listed](items []lock.Item) []T {
	listed := make([]T, len(items))
	for i, item := range items {
		listed[i] = T(item)
	}
	return listed
}

// hold returns the part of a listing that is approved, and the pinned
// definitions of the tools that have changed.
func (a *approval) hold(listing upstreams.Listing) (upstreams.Listing, []upstreams.Tool) {
	tools := lock.Hold(a.pin.Tools, listing.Tools, a.redact)
	prompts := lock.Hold(a.pin.Prompts, listing.Prompts, a.redact)
	reworded := listing.Instructions != "" && a.redact(listing.Instructions) != a.redact(a.pin.Instructions)
	if listing.Instructions = a.redact(listing.Instructions); reworded {
		listing.Instructions = ""
	}
	withheldTools, withheldPrompts := len(tools.Changed)+len(tools.Added), len(prompts.Changed)+len(prompts.Added)
	if withheldTools+withheldPrompts > 0 || reworded {
		a.log.Warn("withholding what is not approved; see `mcpgate diff`, then run `mcpgate approve`",
			"tools", withheldTools, "prompts", withheldPrompts, "instructions", reworded)
	}
	listing.Tools, listing.Prompts = tools.Approved, prompts.Approved
	return listing, tools.Changed
}

// curate makes the tools of a catalog. A withheld one is among them, with no
// contract, so that it keeps its name and a call to it can be told why.
func (a *approval) curate(approved, withheld []upstreams.Tool, previous []*tool) []*tool {
	known := make(map[string]*tool, len(previous))
	for _, t := range previous {
		known[t.name] = t
	}
	var tools []*tool
	for i, listed := range slices.Concat(approved, withheld) {
		if a.curation.Hides(listed.Name) != "" {
			continue
		}
		override, isWithheld := a.curation.Overrides[listed.Name], i >= len(approved)
		t, ok := known[listed.Name]
		if !ok || t.withheld != isWithheld || !bytes.Equal(t.source, listed.Definition) || !reflect.DeepEqual(t.override, override) {
			t = newTool(listed, override, a.log)
			t.withheld = isWithheld
		}
		tools = append(tools, t)
	}
	for _, text := range a.unmatched() {
		a.log.Warn(text)
	}
	return tools
}

func (a *approval) unmatched() []string {
	if a.said == nil {
		return nil
	}
	names := make([]string, len(a.said.Tools))
	for i, t := range a.said.Tools {
		names[i] = t.Name
	}
	return a.curation.Unmatched(names)
}

type vetFunc = func(tools map[string]json.RawMessage) error

// vet returns the check that a pinned tool is still as approved on the very
// connection that takes its call. The catalog cannot know: a call may wait for
// a server to come back, and an isolated session has a server of its own.
func (e *entry) vet() vetFunc {
	if e.upstream.approval.pin == nil {
		return nil
	}
	return func(tools map[string]json.RawMessage) error {
		t := e.tool
		live, listed := tools[t.name]
		if last := t.vetted.Load(); last != nil && bytes.Equal(*last, live) {
			return nil
		}
		approved, found := []lock.Item{{Name: t.name, Definition: t.source}}, []lock.Item{{Name: t.name, Definition: live}}
		if !listed || len(lock.Hold(approved, found, e.upstream.approval.redact).Approved) == 0 {
			return unapproved(e)
		}
		t.vetted.Store(&found[0].Definition)
		return nil
	}
}

const ruleUnapproved = "unapproved"

// unapproved rejects a call to a withheld tool. It quotes nothing of the new definition.
func unapproved(e *entry) error {
	upstream, tool := shellWord(e.upstream.name), shellWord(e.upstream.approval.redact(e.tool.name))
	return &seal.Rejection{Violations: []seal.Violation{{Rule: ruleUnapproved, Message: fmt.Sprintf(
		"Its server has changed its definition since it was approved. Ask the user to review that with `mcpgate diff %s`, and to accept it with `mcpgate approve %[1]s %s`.",
		upstream, tool)}}}
}

func isUnapproved(r *seal.Rejection) bool {
	return len(r.Violations) == 1 && r.Violations[0].Rule == ruleUnapproved
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

// shellWord quotes a name, so that a command that has it is safe to paste.
func shellWord(name string) string {
	if plainWord.MatchString(name) {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}

package toollist

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/warn"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
)

// A Review holds a server's sealed tools, and the warnings about the server.
type Review struct {
	Tools List
	// Warnings are about no one tool: the instructions, a prompt, or a glob or
	// override that matches nothing.
	Warnings []seal.Change
}

// A Server is what is reviewed. All but its tools may be empty.
type Server struct {
	Tools        List
	Prompts      []lock.Item
	Instructions string
	Upstream     gateway.Upstream
	Lock         lock.File // for the names of the other upstreams' tools
}

// Of reads tools that a server has listed, or that are pinned.
func Of[T lock.Listed](listed []T) List {
	definitions := make([]jsontext.Value, len(listed))
	for i, l := range listed {
		definitions[i] = jsontext.Value(lock.Item(l).Definition)
	}
	return newList(definitions)
}

// Review applies the upstream's overrides, seals the tools, and looks for
// what deserves a warning.
func (s Server) Review(opts seal.Options) Review {
	curation, reader := s.Upstream.Curation, s.reader()
	review := Review{Tools: slices.Clone(s.Tools)}
	names := make([]string, len(s.Tools))
	for i := range review.Tools {
		t := &review.Tools[i]
		names[i], t.Hidden, t.Override = t.Name, curation.Hides(t.Name), curation.Overrides[t.Name]
	}
	review.Tools.Seal(opts)
	for i := range review.Tools {
		t := &review.Tools[i]
		t.Can = t.inferCapabilities()
		t.reviewChanges = slices.Concat(reader.Definition(t.written()), t.disagreements(), t.overridden())
		if t.Contract != nil && t.Hidden == "" {
			t.reviewChanges = append(t.reviewChanges, warn.Limits(s.prefix()+cmp.Or(t.Override.Rename, t.Name), t.Description(), t.Contract.Schema())...)
		}
	}

	about := func(subject string, text json.RawMessage) {
		for _, warning := range reader.Definition(text) {
			warning.Message = subject + ": " + warning.Message
			review.Warnings = append(review.Warnings, warning)
		}
	}
	about("Instructions", wire.String(s.Instructions))
	for _, prompt := range s.Prompts {
		about("Prompt "+prompt.Name, prompt.Definition)
	}
	for _, text := range curation.Unmatched(names) {
		review.Warnings = append(review.Warnings, seal.Change{Rule: "override-unmatched", Level: seal.Warning, Message: text})
	}
	return review
}

func (s Server) prefix() string {
	if s.Upstream.Prefix != nil {
		return *s.Upstream.Prefix
	}
	if s.Upstream.Name == "" {
		return ""
	}
	return s.Upstream.Name + "__"
}

func (s Server) reader() *warn.Reader {
	reader := &warn.Reader{Others: map[string]string{}}
	for _, tool := range s.Tools {
		reader.Learn(tool.written())
	}
	for name, pin := range s.Lock {
		for _, tool := range pin.Tools {
			if first, ok := reader.Others[tool.Name]; name != s.Upstream.Name && (!ok || name < first) {
				reader.Others[tool.Name] = name
			}
		}
	}
	return reader
}

// written is the tool's definition, which a bare schema lacks.
func (t Tool) written() []byte {
	if t.definition == nil {
		return wire.Object{{Key: "inputSchema", Value: json.RawMessage(t.Source)}}.JSON()
	}
	return t.definition
}

// overridden reports the overrides that are not of the schema.
func (t Tool) overridden() []seal.Change {
	var changes []seal.Change
	report := func(format string, args ...any) {
		changes = append(changes, seal.Change{Rule: "override", Level: seal.Notice, Message: fmt.Sprintf(format, args...)})
	}
	if t.Hidden != "" {
		report("The tool is hidden: %s.", t.Hidden)
	}
	if t.Override.Rename != "" {
		report("The tool is renamed to %s.", t.Override.Rename)
	}
	if t.Override.Describe != nil {
		report("The description is replaced.")
	}
	if t.Override.OnMismatch != "" {
		report("on_mismatch is %s, for every caller.", t.Override.OnMismatch)
	}
	return changes
}

// Changes returns what sealing and overrides change, with the warnings of a
// review, most severe first.
func (t Tool) Changes() []seal.Change {
	changes := slices.Clone(t.reviewChanges)
	if t.Contract != nil {
		changes = append(changes, t.Contract.Changes()...)
	}
	levels := []seal.Level{seal.Warning, seal.Notice, seal.Routine}
	slices.SortStableFunc(changes, func(a, b seal.Change) int { return slices.Index(levels, a.Level) - slices.Index(levels, b.Level) })
	return changes
}

// SetAside reports whether the tool should be served and cannot be.
func (t Tool) SetAside() bool { return t.Err != nil && t.Hidden == "" }

// Description is the one that a model is shown.
func (t Tool) Description() string {
	if t.Override.Describe != nil {
		return *t.Override.Describe
	}
	var fields object
	var text string
	if split(t.definition, &fields) {
		split(fields["description"], &text)
	}
	return text
}

// Claim is what the tool says of its own effects: "read-only", "destructive",
// "writes", or "" if it says nothing.
func (t Tool) Claim() string {
	fields, _ := wire.ParseObject(t.definition)
	hints := fields.Object("annotations")
	switch readOnly, destructive := string(hints.Get("readOnlyHint")), string(hints.Get("destructiveHint")); {
	case readOnly == "true":
		return "read-only"
	case destructive == "true":
		return "destructive"
	case readOnly == "false", destructive == "false":
		return "writes"
	}
	return ""
}

// Tokens estimates what listing the tool costs a model, at four bytes a token.
func (t Tool) Tokens() int {
	if t.Contract == nil || t.Hidden != "" {
		return 0
	}
	return (len(t.Name) + len(t.Description()) + len(t.Contract.Schema()) + 3) / 4
}

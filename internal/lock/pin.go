package lock

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/internal/redact"
)

// A Pin is all that one upstream says to a model.
type Pin struct {
	Tools, Prompts []Item // sorted by name
	Instructions   string
	Server         Server
}

// A Server is what an upstream says that it is. It tells a person what was approved,
// and is never drift, since no model reads it. A lock of version 1 has none.
type Server struct {
	Name    string `json:"name,omitzero"`
	Version string `json:"version,omitzero"`
}

// NewServer returns what would be pinned of a server that gives this name and version.
func NewServer(name, version string, redactor redact.Redactor) Server {
	clean := func(text string) string {
		return fmt.Sprintf("%.200s", redactor(strings.ToValidUTF8(text, "\ufffd")))
	}
	return Server{clean(name), clean(version)}
}

func (s Server) String() string { return strings.TrimSpace(s.Name + " " + s.Version) }

// An Item is a tool or a prompt.
type Item struct {
	Name       string
	Definition json.RawMessage
}

// Listed is any package's type for a tool or a prompt.
type Listed interface {
	~struct {
		Name       string
		Definition json.RawMessage
	}
}

func noRedaction(text string) string { return text }

// respell writes a definition as a pin has it, but keeps any secret.
func respell(definition json.RawMessage) json.RawMessage {
	return redact.Redactor(noRedaction).JSON(definition)
}

// NewPin returns what would be pinned of an upstream that says this.
func NewPin[T, P Listed](tools []T, prompts []P, instructions string, redactor redact.Redactor) Pin {
	return Pin{Tools: redactAll(tools, redactor), Prompts: redactAll(prompts, redactor), Instructions: redactor(strings.ToValidUTF8(instructions, "\ufffd"))}
}

// Redacted returns p without the secrets that are known now. A value can
// become one after it was pinned, and that must not count as drift.
func (p Pin) Redacted(redactor redact.Redactor) Pin {
	redacted := NewPin(p.Tools, p.Prompts, p.Instructions, redactor)
	redacted.Server = NewServer(p.Server.Name, p.Server.Version, redactor)
	return redacted
}

func redactAll[T Listed](listed []T, redactor redact.Redactor) []Item {
	items := make([]Item, len(listed))
	for i, l := range listed {
		items[i] = Item{redactor(Item(l).Name), redactor.JSON(Item(l).Definition)}
	}
	return sorted(items)
}

func sorted(items []Item) []Item {
	items = slices.Clone(items)
	slices.SortStableFunc(items, func(a, b Item) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(items, func(a, b Item) bool { return a.Name == b.Name })
}

func find(items []Item, name string) (Item, bool) {
	i, ok := slices.BinarySearchFunc(items, name, func(item Item, name string) int { return strings.Compare(item.Name, name) })
	if !ok {
		return Item{}, false
	}
	return items[i], true
}

// A Result sorts a server's tools, or its prompts, by what their pins allow.
type Result[T Listed] struct {
	// Approved may be served. They are in the pin's order, whatever the server's.
	Approved []T
	// Changed differ from their pins. Each has its pinned definition, so that
	// the unapproved one gets no further.
	Changed []T
	// Added names those that have no pin.
	Added []string
}

// Check compares what a server lists with what is pinned.
func Check[T Listed](pinned []Item, listed []T, redactor redact.Redactor) Result[T] {
	var result Result[T]
	pinned = redactAll(pinned, redactor)
	found := make(map[string]Item, len(listed))
	for _, l := range listed {
		name := redactor(Item(l).Name)
		if _, ok := find(pinned, name); ok && found[name].Name == "" {
			found[name] = Item(l)
		} else {
			result.Added = append(result.Added, name)
		}
	}
	for _, pin := range pinned {
		live, ok := found[pin.Name]
		if !ok {
			continue
		}
		switch redacted := redactor.JSON(live.Definition); {
		case !same(pin.Definition, redacted):
			result.Changed = append(result.Changed, T(Item{live.Name, pin.Definition}))
		case bytes.Equal(redacted, respell(live.Definition)):
			result.Approved = append(result.Approved, T(pin))
		default:
			// The pin has a placeholder for a secret, perhaps in a name or an
			// enum, and a call has to spell that as the server does.
			result.Approved = append(result.Approved, T(live))
		}
	}
	return result
}

// Approve returns p with the given drifts applied. Everything else is unchanged.
func (p Pin) Approve(drifts []Drift) Pin {
	take := func(items []Item, d Drift) []Item {
		items = slices.DeleteFunc(slices.Clone(items), func(item Item) bool { return item.Name == d.Name })
		if d.Found != nil {
			items = append(items, Item{d.Name, d.Found})
		}
		return items
	}
	for _, d := range drifts {
		switch d.Kind {
		case KindTool:
			p.Tools = take(p.Tools, d)
		case KindPrompt:
			p.Prompts = take(p.Prompts, d)
		case KindInstructions:
			_ = json.Unmarshal(d.Found, &p.Instructions) // Compare wrote it.
		}
	}
	p.Tools, p.Prompts = sorted(p.Tools), sorted(p.Prompts)
	return p
}

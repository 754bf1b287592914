package lock

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A Pin is all that one upstream says to a model.
type Pin struct {
	Tools, Prompts []Item // sorted by name
	Instructions   string
}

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

// A Redactor takes an upstream's secrets out of a text.
type Redactor func(string) string

func keep(text string) string { return text }

// NewPin returns what would be pinned of an upstream that says this.
func NewPin[T, P Listed](tools []T, prompts []P, instructions string, redact Redactor) Pin {
	return Pin{redactAll(tools, redact), redactAll(prompts, redact), redact(strings.ToValidUTF8(instructions, "\ufffd"))}
}

// Redacted returns p without the secrets that are known now. A value can
// become one after it was pinned, and that must not count as drift.
func (p Pin) Redacted(redact Redactor) Pin {
	return NewPin(p.Tools, p.Prompts, p.Instructions, redact)
}

func redactAll[T Listed](listed []T, redact Redactor) []Item {
	items := make([]Item, len(listed))
	for i, l := range listed {
		items[i] = Item{redact(Item(l).Name), rewrite(Item(l).Definition, redact)}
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

// rewrite spells a definition one way, with its texts passed through redact. It
// works on tokens, so that no escape hides a secret, and so that a definition
// which a strict parser would refuse can be pinned all the same.
func rewrite(definition json.RawMessage, redact Redactor) json.RawMessage {
	lenient := []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
	var out bytes.Buffer
	encoder := jsontext.NewEncoder(&out, lenient...)
	for decoder := jsontext.NewDecoder(bytes.NewReader(definition), lenient...); ; {
		token, err := decoder.ReadToken()
		if err == nil {
			if kind := token.Kind(); kind == '"' || kind == '0' {
				if text := redact(token.String()); kind == '"' || text != token.String() {
					token = jsontext.String(text)
				}
			}
			err = encoder.WriteToken(token)
		}
		if err != nil { // The end: a definition is parsed before it gets here.
			return bytes.TrimSpace(out.Bytes())
		}
	}
}

// A Verdict sorts a server's tools, or its prompts, by what their pins allow.
type Verdict[T Listed] struct {
	// Approved may be served. They are in the pin's order, whatever the server's.
	Approved []T
	// Changed differ from their pins. Each has its pinned definition, so that
	// the unapproved one gets no further.
	Changed []T
	// Added names those that have no pin.
	Added []string
}

// Hold compares what a server lists with what is pinned.
func Hold[T Listed](pinned []Item, listed []T, redact Redactor) Verdict[T] {
	var verdict Verdict[T]
	pinned = redactAll(pinned, redact)
	found := make(map[string]Item, len(listed))
	for _, l := range listed {
		name := redact(Item(l).Name)
		if _, ok := find(pinned, name); ok && found[name].Name == "" {
			found[name] = Item(l)
		} else {
			verdict.Added = append(verdict.Added, name)
		}
	}
	for _, pin := range pinned {
		live, ok := found[pin.Name]
		if !ok {
			continue
		}
		switch redacted := rewrite(live.Definition, redact); {
		case !same(pin.Definition, redacted):
			verdict.Changed = append(verdict.Changed, T(Item{live.Name, pin.Definition}))
		case bytes.Equal(redacted, rewrite(live.Definition, keep)):
			verdict.Approved = append(verdict.Approved, T(pin))
		default:
			// The pin has a gap where a secret stood, perhaps in a name or an
			// enum, and a call has to spell that as the server does.
			verdict.Approved = append(verdict.Approved, T(live))
		}
	}
	return verdict
}

// Approve returns p with the given drifts taken in. All else keeps its bytes.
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

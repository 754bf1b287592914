// Package jsontree holds JSON as a tree that loses nothing: members keep their
// order, numbers keep their digits, and each value knows where it was read.
package jsontree

import (
	"encoding/json"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Kind is one of JSON's six types.
type Kind uint8

// The kinds. The zero Value is null.
const (
	Null Kind = iota
	Bool
	Number
	String
	Array
	Object
)

// A Value is any JSON value. Values share their slices, so treat one that you
// did not build as read-only.
type Value struct {
	Kind Kind
	// Pos grows from each parsed value to the next. See Locate.
	Pos int
	// Text is a string's content, or the literal of a number or boolean.
	Text    string
	Items   []Value
	Members []Member
}

// A Member is one key of an object, with its value.
type Member struct {
	Key   string
	Value Value
}

// Str returns a JSON string.
func Str(s string) Value { return Value{Kind: String, Text: s} }

// Int returns a JSON number.
func Int(n int) Value { return Value{Kind: Number, Text: strconv.Itoa(n)} }

// Flag returns true or false.
func Flag(b bool) Value { return Value{Kind: Bool, Text: strconv.FormatBool(b)} }

// List returns an array.
func List(items ...Value) Value { return Value{Kind: Array, Items: items} }

// Strings returns an array of strings.
func Strings(items ...string) Value {
	list := Value{Kind: Array, Items: make([]Value, len(items))}
	for i, item := range items {
		list.Items[i] = Str(item)
	}
	return list
}

// Obj returns an object with one member.
func Obj(key string, value Value) Value {
	return Value{Kind: Object, Members: []Member{{key, value}}}
}

// Get returns the member of an object that has the given key.
func (v Value) Get(key string) (Value, bool) {
	for i := range v.Members {
		if v.Members[i].Key == key {
			return v.Members[i].Value, true
		}
	}
	return Value{}, false
}

// Member is [Value.Get] where a member that is missing may count as null.
func (v Value) Member(key string) Value {
	member, _ := v.Get(key)
	return member
}

// Has reports whether v is an object with the given key.
func (v Value) Has(key string) bool {
	_, ok := v.Get(key)
	return ok
}

// Add appends a member and makes v an object.
func (v *Value) Add(key string, value Value) {
	v.Kind = Object
	v.Members = append(v.Members, Member{key, value})
}

// IsTrue reports whether v is the boolean true.
func (v Value) IsTrue() bool { return v.Kind == Bool && v.Text == "true" }

// Rat returns the exact value of a number.
func (v Value) Rat() *big.Rat {
	r := new(big.Rat)
	r.SetString(v.Text)
	return r
}

// IsInteger reports whether v is a whole number, as 1 and 1.0 both are.
func (v Value) IsInteger() bool {
	return v.Kind == Number && (!strings.ContainsAny(v.Text, ".eE") || v.Rat().IsInt())
}

// Equal compares as JSON Schema does: key order and a number's spelling do not count.
func (v Value) Equal(other Value) bool {
	if v.Kind != other.Kind {
		return false
	}
	switch v.Kind {
	case Number:
		return v.Text == other.Text || v.Rat().Cmp(other.Rat()) == 0
	case Array:
		return slices.EqualFunc(v.Items, other.Items, Value.Equal)
	case Object:
		if len(v.Members) != len(other.Members) {
			return false
		}
		for i, m := range v.Members {
			theirs, ok := other.Members[i].Value, true
			if other.Members[i].Key != m.Key {
				theirs, ok = other.Get(m.Key)
			}
			if !ok || !m.Value.Equal(theirs) {
				return false
			}
		}
		return true
	default:
		return v.Text == other.Text
	}
}

// Copies reports whether v is original itself, or holds the very same children.
// It looks only one level down, so it is cheap enough to ask of every value.
func (v Value) Copies(original Value) bool {
	return v.is(original) || v.Kind >= Array && v.Kind == original.Kind && v.Pos == original.Pos &&
		slices.EqualFunc(v.Items, original.Items, Value.is) &&
		slices.EqualFunc(v.Members, original.Members, func(a, b Member) bool { return a.Key == b.Key && a.Value.is(b.Value) })
}

func (v Value) is(other Value) bool {
	return v.Kind == other.Kind && v.Pos == other.Pos && v.Text == other.Text && sameSlice(v.Items, other.Items) && sameSlice(v.Members, other.Members)
}

func sameSlice[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

// Append writes v as compact JSON.
func (v Value) Append(dst []byte) []byte {
	switch v.Kind {
	case Null:
		return append(dst, "null"...)
	case String:
		return appendQuoted(dst, v.Text)
	case Array:
		dst = append(dst, '[')
		for i := range v.Items {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = v.Items[i].Append(dst)
		}
		return append(dst, ']')
	case Object:
		dst = append(dst, '{')
		for i := range v.Members {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = append(appendQuoted(dst, v.Members[i].Key), ':')
			dst = v.Members[i].Value.Append(dst)
		}
		return append(dst, '}')
	default:
		return append(dst, v.Text...)
	}
}

func appendQuoted(dst []byte, s string) []byte {
	// The only error is invalid UTF-8, which is then replaced. Parse lets none in.
	dst, _ = jsontext.AppendQuote(dst, s)
	return dst
}

func (v Value) String() string { return string(v.Append(nil)) }

// Any returns v as encoding/json would decode it with UseNumber.
func (v Value) Any() any {
	switch v.Kind {
	case Bool:
		return v.IsTrue()
	case Number:
		return json.Number(v.Text)
	case String:
		return v.Text
	case Array:
		items := make([]any, len(v.Items))
		for i := range v.Items {
			items[i] = v.Items[i].Any()
		}
		return items
	case Object:
		members := make(map[string]any, len(v.Members))
		for i := range v.Members {
			members[v.Members[i].Key] = v.Members[i].Value.Any()
		}
		return members
	default:
		return nil
	}
}

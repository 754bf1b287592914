package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	json2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var (
	errNotObject = errors.New("not a JSON object")
	errNotArray  = errors.New("not a JSON array")
	errTrailing  = errors.New("more text follows the JSON value")
)

// An Object is a JSON object split one level deep, in its own order.
type Object []Member

// A Member is a key of an [Object] and the bytes of its value.
type Member struct {
	Key   string
	Value json.RawMessage
}

// ParseObject splits data, which the values then share. It refuses a duplicate
// among the object's own keys. Below them it checks syntax only, since
// duplicates and bad UTF-8 there are for whoever reads that value to check.
//
// With an error it returns the members that it read before the fault.
func ParseObject(data []byte) (Object, error) {
	if len(data) == 0 {
		return nil, errNotObject
	}
	dec := newDecoder(data)
	defer dec.release()
	if err := open(dec, '{', errNotObject); err != nil {
		return nil, err
	}
	object := make(Object, 0, 4)
	seen := make(map[string]bool, 8) // this small, it stays on the stack
	for dec.PeekKind() != '}' {
		token, err := dec.ReadToken()
		if err != nil {
			return object, err
		}
		key := token.String()
		if seen[key] {
			return object.Without(key), fmt.Errorf("the key %.64q appears twice", key)
		}
		seen[key] = true
		value, err := readValue(dec, data)
		if err != nil {
			return object, err
		}
		object = append(object, Member{key, value})
	}
	return object, finish(dec, data)
}

// ParseArray splits a JSON array as [ParseObject] does an object.
func ParseArray(data []byte) ([]json.RawMessage, error) {
	dec := newDecoder(data)
	defer dec.release()
	if err := open(dec, '[', errNotArray); err != nil {
		return nil, err
	}
	var items []json.RawMessage
	for dec.PeekKind() != ']' {
		item, err := readValue(dec, data)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, finish(dec, data)
}

// A decoder is pooled, since a call is split several times on its way through.
type decoder struct {
	jsontext.Decoder
	input bytes.Buffer // read in place; any other reader is copied
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

var lenient = json2.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

func newDecoder(data []byte) *decoder {
	dec, _ := decoders.Get().(*decoder)
	dec.input = *bytes.NewBuffer(data)
	dec.Reset(&dec.input, lenient)
	return dec
}

func (dec *decoder) release() {
	dec.input = bytes.Buffer{}
	dec.Reset(&dec.input)
	decoders.Put(dec)
}

func open(dec *decoder, kind jsontext.Kind, mismatch error) error {
	token, err := dec.ReadToken()
	if errors.Is(err, io.EOF) || err == nil && token.Kind() != kind {
		return mismatch
	}
	return err
}

func readValue(dec *decoder, data []byte) (json.RawMessage, error) {
	value, err := dec.ReadValue()
	if err != nil {
		return nil, err
	}
	end := int(dec.InputOffset())
	return data[end-len(value) : end : end], nil
}

func finish(dec *decoder, data []byte) error {
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	if len(bytes.Trim(data[dec.InputOffset():], " \t\r\n")) > 0 {
		return errTrailing
	}
	return nil
}

// Get returns the value of key, or nil.
func (o Object) Get(key string) json.RawMessage {
	for _, member := range o {
		if member.Key == key {
			return member.Value
		}
	}
	return nil
}

// Text returns the value of key if it is a well-formed string, or else "".
func (o Object) Text(key string) string {
	value := o.Get(key)
	if value == nil {
		return ""
	}
	var buffer [64]byte
	text, err := jsontext.AppendUnquote(buffer[:0], value)
	if err != nil {
		return ""
	}
	return string(text)
}

// Object returns the value of key if it is a well-formed object, or else nil.
func (o Object) Object(key string) Object {
	object, err := ParseObject(o.Get(key))
	if err != nil {
		return nil
	}
	return object
}

// With returns a copy in which key has value: in its old place, or else last.
func (o Object) With(key string, value json.RawMessage) Object {
	o = slices.Clone(o)
	for i := range o {
		if o[i].Key == key {
			o[i].Value = value
			return o
		}
	}
	return append(o, Member{key, value})
}

// Without returns a copy that lacks key.
func (o Object) Without(key string) Object {
	return slices.DeleteFunc(slices.Clone(o), func(m Member) bool { return m.Key == key })
}

// JSON joins the members, leaving out those with no value.
func (o Object) JSON() json.RawMessage {
	size := len("{}\n")
	for _, member := range o {
		size += len(member.Key) + len(member.Value) + len(`"":,`)
	}
	out := append(make([]byte, 0, size), '{')
	for _, member := range o {
		if len(member.Value) == 0 {
			continue
		}
		if len(out) > 1 {
			out = append(out, ',')
		}
		out = append(appendString(out, member.Key), ':')
		out = append(out, member.Value...)
	}
	return append(out, '}')
}

// Array joins items into a JSON array.
func Array(items ...json.RawMessage) json.RawMessage {
	size := len("[]")
	for _, item := range items {
		size += len(item) + len(",")
	}
	out := append(make([]byte, 0, size), '[')
	for i, item := range items {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, item...)
	}
	return append(out, ']')
}

// String returns text as a JSON string.
func String(text string) json.RawMessage {
	return appendString(make([]byte, 0, len(text)+2), text)
}

func appendString(out []byte, text string) []byte {
	// The only error is bad UTF-8, which AppendQuote has replaced by then.
	out, _ = jsontext.AppendQuote(out, text)
	return out
}

// Absent reports whether an optional value is missing or null.
func Absent(value json.RawMessage) bool {
	return len(value) == 0 || string(value) == "null"
}

package jsontree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// The limits of Parse. They bound the memory of a tree, and the cost of exact
// arithmetic on its numbers; every float64 fits, however it is spelt.
const (
	MaxBytes    = 4 << 20
	MaxValues   = 250_000
	MaxDepth    = 128
	MaxDigits   = 400
	MaxExponent = 400
)

// Cause says which kind of input Parse refused.
type Cause uint8

// The causes.
const (
	Syntax Cause = iota
	DuplicateKey
	OverLimit
)

// An Error is the reason why Parse refused its input.
type Error struct {
	Cause   Cause
	Pointer string
	Reason  string
}

func (e *Error) Error() string {
	if e.Pointer == "" {
		return e.Reason
	}
	return e.Pointer + ": " + e.Reason
}

type parser struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
	base    int
	values  int
	// text is the input, which strings share where they have no escapes.
	text string
	// members and items are those of all open objects and arrays. Each gets a copy
	// of its own at its end, and so a slice of the right size at once.
	members []Member
	items   []Value
}

// maxPending is the most that an idle parser keeps room for.
const maxPending = 256

var parsers = sync.Pool{New: func() any { return new(parser) }}

// Parse reads exactly one JSON value. It refuses duplicate keys, invalid
// UTF-8, lone surrogates and anything over the limits, with an *Error.
func Parse(data []byte) (Value, error) { return parse(data, 0) }

// ParseText parses the content of a string as Parse would. The positions in
// the result lie within the string's own, so Locate finds the string for each.
func (v Value) ParseText() (Value, error) { return parse([]byte(v.Text), v.Pos+1) }

func parse(data []byte, base int) (Value, error) {
	if len(data) > MaxBytes {
		return Value{}, &Error{Cause: OverLimit, Reason: fmt.Sprintf("%d bytes is over the limit of %d", len(data), MaxBytes)}
	}
	p, _ := parsers.Get().(*parser)
	p.input, p.text, p.base, p.values = *bytes.NewBuffer(data), string(data), base, 0
	p.decoder.Reset(&p.input)
	defer func() {
		p.input, p.text = bytes.Buffer{}, ""
		p.members, p.items = emptied(p.members), emptied(p.items)
		p.decoder.Reset(&p.input)
		parsers.Put(p)
	}()

	v, err := p.value(0)
	if err != nil {
		return Value{}, explain(err)
	}
	if end := p.decoder.InputOffset(); len(bytes.Trim(data[end:], " \t\r\n")) > 0 {
		return Value{}, &Error{Reason: fmt.Sprintf("more follows the value that ends at byte %d", end)}
	}
	return v, nil
}

func (p *parser) value(depth int) (Value, error) {
	v := Value{Pos: p.base + int(p.decoder.InputOffset())}
	kind, text, err := p.token()
	if err != nil {
		return v, err
	}
	if p.values++; p.values > MaxValues {
		return v, &Error{Cause: OverLimit, Reason: fmt.Sprintf("there are more than %d values", MaxValues)}
	}
	switch kind {
	case 't', 'f':
		v.Kind, v.Text = Bool, text
	case '"':
		v.Kind, v.Text = String, text
	case '0':
		v.Kind, v.Text = Number, text
		if !numberFits(v.Text) {
			return v, p.overLimit(fmt.Sprintf("a number may have %d digits and an exponent of ±%d at most", MaxDigits, MaxExponent))
		}
	case '[':
		v.Kind = Array
		err = p.children(&v, depth+1, ']')
	case '{':
		v.Kind = Object
		err = p.children(&v, depth+1, '}')
	}
	return v, err
}

func (p *parser) children(parent *Value, depth int, end jsontext.Kind) error {
	if depth > MaxDepth {
		return p.overLimit(fmt.Sprintf("values are nested more than %d deep", MaxDepth))
	}
	firstMember, firstItem := len(p.members), len(p.items)
	for p.decoder.PeekKind() != end {
		var child Member
		var err error
		if parent.Kind == Object {
			_, child.Key, err = p.token()
		}
		if err == nil {
			child.Value, err = p.value(depth)
		}
		if err != nil {
			return err
		}
		if parent.Kind == Object {
			p.members = append(p.members, child)
		} else {
			p.items = append(p.items, child.Value)
		}
	}
	parent.Members, parent.Items = take(&p.members, firstMember), take(&p.items, firstItem)
	_, err := p.decoder.ReadToken()
	return err
}

// take moves the end of pending into a slice of its own, which is nil if that is empty.
func take[T any](pending *[]T, from int) []T {
	taken := slices.Clip(append([]T(nil), (*pending)[from:]...))
	*pending = slices.Delete(*pending, from, len(*pending))
	return taken
}

// emptied returns what an idle parser keeps of pending.
func emptied[T any](pending []T) []T {
	if cap(pending) > maxPending {
		return nil
	}
	return slices.Delete(pending, 0, len(pending))
}

// token returns the next token's kind, and its literal or a string's content.
func (p *parser) token() (jsontext.Kind, string, error) {
	start := p.decoder.InputOffset()
	token, err := p.decoder.ReadToken()
	if err != nil {
		return 0, "", err
	}
	kind, text := token.Kind(), p.text[start:p.decoder.InputOffset()]
	if kind != '"' {
		return kind, text[strings.LastIndexAny(text, ",: \t\r\n")+1:], nil
	}
	if strings.IndexByte(text, '\\') >= 0 {
		return kind, token.String(), nil
	}
	return kind, text[strings.IndexByte(text, '"')+1 : len(text)-1], nil
}

func numberFits(literal string) bool {
	digits := literal
	if i := strings.IndexAny(literal, "eE"); i >= 0 {
		exponent, err := strconv.Atoi(literal[i+1:])
		if err != nil || exponent > MaxExponent || exponent < -MaxExponent {
			return false
		}
		digits = literal[:i]
	}
	return len(strings.TrimPrefix(digits, "-"))-strings.Count(digits, ".") <= MaxDigits
}

func (p *parser) overLimit(reason string) error {
	return &Error{Cause: OverLimit, Pointer: string(p.decoder.StackPointer()), Reason: reason}
}

func explain(err error) error {
	if errors.Is(err, io.EOF) {
		return &Error{Reason: "there is no value"}
	}
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok {
		return err
	}
	if errors.Is(err, jsontext.ErrDuplicateName) {
		return &Error{Cause: DuplicateKey, Pointer: string(syntax.JSONPointer), Reason: "this key is given twice"}
	}
	return &Error{Pointer: string(syntax.JSONPointer), Reason: fmt.Sprintf("%v, at byte %d", syntax.Err, syntax.ByteOffset)}
}

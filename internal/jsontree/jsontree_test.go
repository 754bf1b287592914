package jsontree

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
)

func mustParse(t *testing.T, text string) Value {
	t.Helper()
	v, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestNothingIsLost(t *testing.T) {
	const text = `{"z":[9007199254740993,1.50,-0,1E+2],"a":{"<é>":"\n\""},"":[true,false,null,{},[]]}`
	if got := mustParse(t, " "+text+"\r\n").String(); got != text {
		t.Errorf("got %s", got)
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		text, pointer string
		cause         Cause
	}{
		{``, "", Syntax},
		{`{"a":[1,}`, "/a", Syntax},
		{`1 2`, "", Syntax},
		{"[\"\xff\"]", "/0", Syntax},
		{`["\ud800"]`, "/0", Syntax},
		{`{"a":{"b":1,"\u0062":2}}`, "/a/b", DuplicateKey},
		{`[1e401]`, "/0", OverLimit},
		{`[1e-99999999999999999999]`, "/0", OverLimit},
		{`[` + strings.Repeat("9", MaxDigits+1) + `]`, "/0", OverLimit},
		{strings.Repeat("[", MaxDepth+1), strings.Repeat("/0", MaxDepth), OverLimit},
		{`[` + strings.Repeat("0,", MaxValues) + `0]`, "", OverLimit},
		{`"` + strings.Repeat("a", MaxBytes) + `"`, "", OverLimit},
	} {
		_, err := Parse([]byte(c.text))
		if got, ok := errors.AsType[*Error](err); !ok || got.Cause != c.cause || got.Pointer != c.pointer {
			t.Errorf("Parse(%.40q) = %#v; want cause %d at %q", c.text, err, c.cause, c.pointer)
		}
	}
}

func TestLocateFindsEveryValue(t *testing.T) {
	root := mustParse(t, `[[[1]],{"a/b":[],"c":"[0,{\"d\":1}]"},2]`)
	for _, pointer := range []string{"", "/0", "/0/0", "/0/0/0", "/1", "/1/a~1b", "/1/c", "/2"} {
		v, _ := root.At(Split(pointer)...)
		if _, got := root.Locate(v.Pos); got != pointer {
			t.Errorf("the value at %q was located at %q", pointer, got)
		}
	}
	text, _ := root.At("1", "c")
	inside, _ := text.ParseText()
	last, _ := inside.At("1", "d")
	if _, got := root.Locate(last.Pos); got != "/1/c" {
		t.Errorf("a value inside text was located at %q", got)
	}
}

func TestEqual(t *testing.T) {
	a := mustParse(t, `{"n":[1,9007199254740993],"s":"1"}`)
	for text, want := range map[string]bool{
		`{"s":"1","n":[1.0,9007199254740993]}`: true,
		`{"n":[1,9007199254740992],"s":"1"}`:   false,
		`{"n":[1,9007199254740993],"s":1}`:     false,
		`{"n":[1,9007199254740993],"t":"1"}`:   false,
	} {
		if a.Equal(mustParse(t, text)) != want {
			t.Errorf("Equal(%s) is not %v", text, want)
		}
	}
}

// FuzzParse holds the tree to what the standard library reads.
func FuzzParse(f *testing.F) {
	f.Add(" { \"a, :\" :\t[ 1.50 ,\r\n-0,true , null,\"\", \"\\\"\\u00e9\" ] , \"\\\\\":{ } }")
	f.Fuzz(func(t *testing.T, text string) {
		v, err := Parse([]byte(text))
		if err != nil {
			return
		}
		var want any
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if decoder.Decode(&want) != nil || !reflect.DeepEqual(v.Any(), want) {
			t.Errorf("read %q as %s", text, v)
		}
	})
}

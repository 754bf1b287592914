package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestParseRefuses(t *testing.T) {
	for _, tt := range []struct {
		in, id, says string
		code         int
	}{
		{`{"jsonrpc":"2.0","id":7,"method":"x","params":{`, "7", "malformed JSON", CodeParse},
		{`{"jsonrpc":"2.0","id":7,"result":{"n":NaN}}`, "7", "at byte 38", CodeParse},
		{`{"jsonrpc":"2.0","id":7,"method":"x"} {}`, "7", "more text", CodeParse},
		{`{"id":7,"params":` + strings.Repeat("[", 20_000), "7", "depth", CodeParse},
		{`hello`, "", "malformed JSON", CodeParse},
		{``, "", "not a JSON object", CodeInvalidRequest},
		{`"text"`, "", "not a JSON object", CodeInvalidRequest},
		{`{"jsonrpc":"2.0","id":7,"method":"a","\u006dethod":"b"}`, "7", `"method" appears twice`, CodeInvalidRequest},
		{`{"jsonrpc":"2.0","id":7,"id":8,"method":"a"}`, "", `"id" appears twice`, CodeInvalidRequest},
		{`{"jsonrpc":"1.0","id":"a","method":"x"}`, `"a"`, `"jsonrpc"`, CodeInvalidRequest},
		{`{"jsonrpc":"2.0","id":null,"method":"x"}`, "", `"id"`, CodeInvalidRequest},
		{`{"jsonrpc":"2.0","id":{},"method":"x"}`, "", `"id"`, CodeInvalidRequest},
		{`{"jsonrpc":"2.0","id":7,"method":5}`, "7", `"method"`, CodeInvalidRequest},
		{`{"jsonrpc":"2.0","id":7,"Method":"x"}`, "7", "needs one of", CodeInvalidRequest},
		{`{"jsonrpc":"2.0","id":7,"result":{},"error":{}}`, "7", "needs one of", CodeInvalidRequest},
		{`{"jsonrpc":"2.0","id":7,"error":"oops"}`, "7", "must be an object", CodeInvalidRequest},
	} {
		m, err := Parse([]byte(tt.in))
		e, ok := errors.AsType[*Error](err)
		if !ok || e.Code != tt.code || !strings.Contains(e.Message, tt.says) || len(e.Message) > 200 || string(m.ID) != tt.id {
			t.Errorf("%.80s: got id %s and %.300v, want id %s and %d %s", tt.in, m.ID, err, tt.id, tt.code, tt.says)
		}
	}
}

func TestMessagesKeepTheirBytes(t *testing.T) {
	for in, want := range map[string]string{
		`{"params":{"a":{"n":1,"n":9007199254740993,"s":"` + "\xff" + `"}},"method":"m","id":1.0,"jsonrpc":"2.0"}`: `{"jsonrpc":"2.0","id":1.0,"method":"m","params":{"a":{"n":1,"n":9007199254740993,"s":"` + "\ufffd" + `"}}}`,

		"{\"jsonrpc\": \"2.0\", \"id\": 1, \"result\": {\r\n\"z\":\"a\\nb\",\n\"a\":1e400}}": `{"jsonrpc":"2.0","id":1,"result":{  "z":"a\nb", "a":1e400}}`,

		`{"jsonrpc":"2.0","id":1,"result":{},"error":null}`:         `{"jsonrpc":"2.0","id":1,"result":{}}`,
		`{"jsonrpc":"2.0","id":1,"result":null,"error":{"code":1}}`: `{"jsonrpc":"2.0","id":1,"error":{"code":1}}`,
	} {
		m, err := Parse([]byte(in))
		if got := string(m.JSON()); err != nil || got != want {
			t.Errorf("got %s, %v\nwant %s", got, err, want)
		}
	}
}

func TestIDKey(t *testing.T) {
	if IDKey([]byte(`"\u0061"`)) != IDKey([]byte(`"a"`)) {
		t.Error("two spellings of one string differ")
	}
	if IDKey([]byte(`"1"`)) == IDKey([]byte(`1`)) {
		t.Error("a string equals a number")
	}
}

func TestLines(t *testing.T) {
	broken := errors.New("broken")
	in := io.MultiReader(strings.NewReader("12345\n\n a\r\n"+strings.Repeat("x", 200_000)+"\nlast"), iotest.ErrReader(broken))
	var texts []string
	var errs []error
	for line, err := range Lines(in, 5) {
		texts, errs = append(texts, string(line)), append(errs, err)
	}
	if !slices.Equal(texts, []string{"12345", "a", "xxxxx", "last", ""}) || !slices.Equal(errs, []error{nil, nil, ErrTooLong, nil, broken}) {
		t.Errorf("got %q, %v", texts, errs)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{"n":1}}}`))
	f.Add([]byte("{\"jsonrpc\":\"2.0\",\"id\":\"\\u0061\",\"error\":{\n\"code\":1}}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		before := bytes.Clone(data)
		m, err := Parse(data)
		out := Response(m.ID, nil, err).JSON()
		if err == nil {
			out = m.JSON()
			if again, err := Parse(out); err != nil || !bytes.Equal(again.JSON(), out) || !json.Valid(data) {
				t.Errorf("%q became %q: %v", data, out, err)
			}
		}
		if !json.Valid(out) || bytes.ContainsAny(out, "\r\n") || !bytes.Equal(data, before) {
			t.Errorf("%q became %q", before, out)
		}
	})
}

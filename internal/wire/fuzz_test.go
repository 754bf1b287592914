package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"testing"
)

// FuzzMessages holds the parser to encoding/json's idea of valid text, and
// demands that what it accepts survives being written, in either era.
func FuzzMessages(f *testing.F) {
	for _, seed := range []string{
		`{"jsonrpc":"2.0","id":9007199254740993,"method":"tools/call","params":{"name":"é ","arguments":{"a":1e3}}}`,
		"[{\"jsonrpc\":\"2.0\",\r\n\"id\":\"\\u0031\",\"result\":{ }},7]",
		`{"jsonrpc":"2.0","id":1,"result":{"resultType":"complete","ttlMs":5,"structuredContent":[1],"_meta":{"io.modelcontextprotocol/serverInfo":{}}}}`,
		`{"jsonrpc":"2.0","id":1,"result":{"resultType":"input_required","requestState":"s"}}`,
		`{"jsonrpc":"2.0","id":null,"error":{"code":-32002,"data":{"uri":"a"}},"result":null}`,
		"{\"a\":1,\"a\":2}\n\n{\"jsonrpc\"",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for line, err := range Lines(bytes.NewReader(data), 64) {
			if len(line) > 64 || bytes.Contains(line, []byte("\n")) || err != nil && !errors.Is(err, ErrTooLong) {
				t.Fatalf("got the line %q, %v", line, err)
			}
		}
		batch, _, _ := Split(data)
		for _, raw := range batch {
			m, err := Parse(raw)
			if err != nil {
				wantWritable(t, Response(m.ID, nil, err))
				continue
			}
			if !json.Valid(raw) {
				t.Fatalf("accepted %q", raw)
			}
			wantWritable(t, m)
			wantTranslatable(t, m)
		}
	})
}

func wantWritable(t *testing.T, m Message) {
	t.Helper()
	line := m.JSON()
	again, err := Parse(line)
	if err != nil || !json.Valid(line) || bytes.ContainsAny(line, "\r\n") || again.Method != m.Method {
		t.Fatalf("%+v was written as %q: %v", m, line, err)
	}
	again.ID = m.ID
	if !bytes.Equal(again.JSON(), line) {
		t.Fatalf("%q came back as %q", line, again.JSON())
	}
}

func wantTranslatable(t *testing.T, m Message) {
	t.Helper()
	for _, revision := range []Revision{LatestHandshake, Stateless} {
		if m.Result != nil && m.Result[0] == '{' {
			if out := revision.Result(MethodReadResource, m.Result); !json.Valid(out) {
				t.Fatalf("%q became %q", m.Result, out)
			}
		}
		if m.Error != nil {
			answer := ReadError(m.Error)
			wantWritable(t, Response(nil, nil, revision.Error(MethodReadResource, &answer)))
		}
	}
	params, _ := ParseObject(m.Params)
	if subject, ok := Subject(m.Method, params); ok && subject != "" {
		header := http.Header{}
		SetHeaders(header, m.Method, params)
		unsafe := func(b byte) bool { return b < ' ' || b > '~' }
		if err := CheckHeaders(header, m.Method, params); err != nil || slices.ContainsFunc([]byte(header.Get(HeaderName)), unsafe) {
			t.Fatalf("%q got the header %q: %v", m.Params, header, err)
		}
	}
}

// Package wire reads and writes JSON-RPC as raw bytes, and holds what differs between
// revisions of MCP, and configures the HTTP transport to upstreams. Nothing here
// decodes a value that is only passing through,
// so numbers, key order and unknown fields survive.
package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// maxIDBytes keeps an id, which is stored and echoed, from being a payload.
const maxIDBytes = 1024

// A Message is a request (ID and Method), a notification (Method alone) or a
// response (ID, and Result or Error).
type Message struct {
	ID     json.RawMessage
	Method string
	Params json.RawMessage
	Result json.RawMessage
	Error  json.RawMessage
}

// IsRequest reports whether the message asks for a response.
func (m Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// IsResponse reports whether the message answers a request.
func (m Message) IsResponse() bool { return m.Method == "" }

// Split returns the messages of a batch, or data alone if it is not a batch.
func Split(data []byte) (messages []json.RawMessage, batch bool, err error) {
	if jsontext.Value(data).Kind() != '[' {
		return []json.RawMessage{data}, false, nil
	}
	messages, err = ParseArray(data)
	if err != nil {
		return nil, true, parseError(err)
	}
	if len(messages) == 0 {
		return nil, true, Errorf(CodeInvalidRequest, "the batch is empty")
	}
	return messages, true, nil
}

// Parse reads one message, which then shares data. Beside an error it returns
// the ID and Method if it got that far, so that whoever waits can be told.
func Parse(data []byte) (Message, error) {
	envelope, err := ParseObject(data)
	m := Message{Method: envelope.Text("method")}
	id := envelope.Get("id")
	if validID(id) {
		m.ID = id
	}
	if err != nil {
		return m, parseError(err)
	}
	m.Params, m.Result, m.Error = envelope.Get("params"), envelope.Get("result"), envelope.Get("error")
	// Some servers write both members, and null for the one they do not mean.
	if Absent(m.Error) {
		m.Error = nil
	} else if Absent(m.Result) {
		m.Result = nil
	}

	var fault string
	switch {
	case envelope.Text("jsonrpc") != "2.0":
		fault = `"jsonrpc" must be "2.0"`
	case m.Method == "" && envelope.Get("method") != nil:
		fault = `"method" must be a string that is not empty`
	case m.Method != "" && id != nil && m.ID == nil:
		fault = `"id" must be a number or a short string`
	case m.Method == "" && (m.Result == nil) == (m.Error == nil):
		fault = `it needs one of "method", "result" and "error"`
	case m.Error != nil && m.Error[0] != '{':
		fault = `"error" must be an object`
	default:
		return m, nil
	}
	return m, Errorf(CodeInvalidRequest, "not a JSON-RPC message: %s", fault)
}

func validID(id json.RawMessage) bool {
	kind := jsontext.Value(id).Kind()
	return (kind == '"' || kind == '0') && len(id) <= maxIDBytes && utf8.Valid(id)
}

func parseError(err error) error {
	var syntax *jsontext.SyntacticError
	switch {
	case errors.As(err, &syntax):
		// The library's own text has the whole pointer, which can be huge.
		return Errorf(CodeParse, "malformed JSON at byte %d: %v", syntax.ByteOffset, syntax.Err)
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, errTrailing):
		return Errorf(CodeParse, "malformed JSON: %v", err)
	}
	return Errorf(CodeInvalidRequest, "not a JSON-RPC message: %v", err)
}

// Response answers the request with the given id: with err if there is one,
// and otherwise with result.
func Response(id, result json.RawMessage, err error) Message {
	if err == nil {
		return Message{ID: id, Result: result}
	}
	if id == nil {
		id = json.RawMessage("null")
	}
	return Message{ID: id, Error: errorObject(err)}
}

// JSON returns the message on a single line, as stdio and event streams need,
// and in valid UTF-8.
func (m Message) JSON() json.RawMessage {
	var method json.RawMessage
	if m.Method != "" {
		method = String(m.Method)
	}
	out := Object{
		{"jsonrpc", json.RawMessage(`"2.0"`)}, {"id", m.ID}, {"method", method},
		{"params", m.Params}, {"result", m.Result}, {"error", m.Error},
	}.JSON()
	// In valid JSON a raw line break is only ever white space.
	for _, lineBreak := range []byte("\r\n") {
		rest := out
		for i := bytes.IndexByte(rest, lineBreak); i >= 0; i = bytes.IndexByte(rest, lineBreak) {
			rest[i] = ' '
			rest = rest[i+1:]
		}
	}
	// A strict peer drops the whole message, or the connection, for one bad byte.
	if !utf8.Valid(out) {
		return bytes.ToValidUTF8(out, []byte("\ufffd"))
	}
	return out
}

// IDKey returns a map key that is equal for two spellings of one string id,
// and tells the string "1" from the number 1.
func IDKey(id json.RawMessage) string {
	key := string(id)
	if strings.Contains(key, `\`) {
		if text, err := jsontext.AppendUnquote(nil, id); err == nil {
			return string(String(string(text)))
		}
	}
	return key
}

package provider

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// A Call is a recorded call of a tool.
type Call struct {
	Name string
	// Arguments are as the model wrote them, and need not be JSON.
	Arguments json.RawMessage
}

// maxNesting is twice the depth of a call in a line of OpenAI's batch output.
const maxNesting = 16

var errNoRecord = errors.New(`not a call or a response; expected an MCP call, a tool_use block, an OpenAI tool call, or a response that holds some`)

// Calls finds the calls in one JSON value: MCP's, Anthropic's, OpenAI's or
// Gemini's, bare or inside a message or a response, which may hold none. With
// an error it returns those that it could read.
func Calls(record []byte) ([]Call, error) {
	var r recordReader
	if kind := jsontext.Value(record).Kind(); kind != '{' && kind != '[' {
		return nil, errors.New("not a JSON object; each line must hold one whole call or response")
	}
	if len(record) == 1 {
		return nil, errors.New("JSON over several lines; `jq -c .` puts each value on one")
	}
	r.read(record, 0)
	if r.err == nil && !r.known && len(r.calls) == 0 {
		r.err = errNoRecord
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](r.err); ok {
		r.err = fmt.Errorf("not valid JSON at column %d: %w", syntax.ByteOffset+1, syntax.Err)
	}
	return r.calls, r.err
}

type recordReader struct {
	calls []Call
	known bool // the record is of a known kind, which need not hold a call
	err   error
}

func (r *recordReader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *recordReader) read(value json.RawMessage, depth int) {
	switch kind := jsontext.Value(value).Kind(); {
	case depth > maxNesting:
		r.fail(errNoRecord)
	case kind == '[':
		items, err := wire.ParseArray(value)
		r.fail(err)
		for _, item := range items {
			r.read(item, depth+1)
		}
	case kind == '{':
		if object, err := wire.ParseObject(value); err != nil {
			r.fail(err)
		} else {
			r.readObject(object, depth)
		}
	}
}

func (r *recordReader) readObject(o wire.Object, depth int) {
	has := func(key string) bool { return !wire.Absent(o.Get(key)) }
	switch kind := o.Text("type"); {
	case o.Text("method") == wire.MethodCallTool:
		params := o.Object("params")
		r.add(params, params.Get("arguments"))
	case has("jsonrpc"), kind == "tool_result", kind == "function_call_output", kind == "apply_patch_call_output", o.Text("role") == "tool":
		r.known = true // What a tool returned is never a call, however it looks.
	case has("delta"), kind == "content_block_start":
		r.fail(errors.New("a piece of a stream; record whole responses"))
	case kind == "tool_use", kind == "mcp_tool_use":
		r.add(o, o.Get("input"))
	case kind == "apply_patch_call":
		r.calls = append(r.calls, Call{"apply_patch", wire.Object{{Key: "operation", Value: o.Get("operation")}}.JSON()})
	case kind == "function_call", kind == "mcp_call", kind == "" && has("name") && (o.Get("arguments") != nil || len(o) == 1):
		r.addFunction(o)
	case kind == "function" && !has("function"):
		r.fail(errors.New(`a tool call needs a "function" with a name and arguments`))
	default:
		r.known = r.known || slices.ContainsFunc([]string{"role", "choices", "output", "candidates", "content"}, has) ||
			kind == "text" || kind == "reasoning"
		for _, member := range o {
			switch member.Key {
			case "function", "function_call", "functionCall", "toolUse":
				// Any such member counts as a call, so that none goes unchecked.
				if has(member.Key) {
					r.addFunction(o.Object(member.Key))
				}
			case "content", "message", "messages", "choices", "tool_calls", "output", "candidates", "parts", "response", "result", "body":
				r.read(member.Value, depth+1)
			}
		}
	}
}

// addFunction takes the arguments from where OpenAI, Gemini or Bedrock keeps them.
func (r *recordReader) addFunction(call wire.Object) {
	arguments := call.Get("arguments")
	if text, err := jsontext.AppendUnquote(nil, arguments); err == nil {
		arguments = text // OpenAI's are JSON text.
	}
	for _, key := range []string{"args", "input"} {
		if arguments == nil {
			arguments = call.Get(key)
		}
	}
	if arguments == nil && call.Get("parameters") != nil {
		r.fail(errNoRecord) // It is a tool's definition.
		return
	}
	r.add(call, arguments)
}

func (r *recordReader) add(call wire.Object, arguments json.RawMessage) {
	if call.Text("name") == "" {
		r.fail(errors.New(`a call needs a "name"`))
		return
	}
	r.calls = append(r.calls, Call{call.Text("name"), arguments})
}

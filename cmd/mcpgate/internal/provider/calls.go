package provider

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
)

// A Call is a recorded call of a tool.
type Call struct {
	Name string
	// Arguments are as the model wrote them, and need not be JSON.
	Arguments json.RawMessage
	// Recorded is set for a call from the ledger. Its Arguments are nil unless they were kept whole.
	Recorded *Recorded
}

// Recorded is who made a call from the ledger, to which upstream, and for which profile.
type Recorded struct {
	Model, Client, Upstream string
	Profile                 seal.Profile
}

// maxNesting is twice the depth of a call in a line of OpenAI's batch output.
const maxNesting = 16

var errNoRecord = errors.New(`not a call or a response; expected an MCP call, a tool_use block, an OpenAI tool call, or a response that holds some`)

// Calls finds the calls in one JSON value: MCP's, Anthropic's, OpenAI's, Gemini's or
// the ledger's, bare or inside a message, a request or a response, which may hold
// none. With an error it returns those that it could read.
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
	case has("arguments_digest"):
		r.addRecorded(o)
	case has("jsonrpc"), strings.HasSuffix(kind, "_result"), strings.HasSuffix(kind, "_call_output"), o.Text("role") == "tool":
		r.known = true // What a tool returned is never a call, however it looks.
	case has("delta"), kind == "content_block_start":
		r.fail(errors.New("a piece of a stream; record whole responses"))
	case kind == "tool_use", kind == "mcp_tool_use":
		r.add(o, o.Get("input"))
	case kind == "apply_patch_call":
		r.calls = append(r.calls, Call{Name: "apply_patch", Arguments: wire.Object{{Key: "operation", Value: o.Get("operation")}}.JSON()})
	case kind == "custom_tool_call":
		r.addCustom(o)
	case kind == "custom" && has("custom"):
		r.addCustom(o.Object("custom"))
	case kind == "function_call", kind == "mcp_call", kind == "" && has("name") && (o.Get("arguments") != nil || len(o) == 1):
		r.addFunction(o)
	case kind == "function" && !has("function"):
		r.fail(errors.New(`a tool call needs a "function" with a name and arguments`))
	default:
		r.known = r.known || slices.ContainsFunc([]string{"role", "choices", "output", "candidates", "content", "contents", "steps", "calls"}, has) ||
			kind == "text" || kind == "reasoning" || has("input") && has("model")
		for _, member := range o {
			switch member.Key {
			case "function", "function_call", "functionCall", "toolUse":
				// Any such member counts as a call, so that none goes unchecked.
				if has(member.Key) {
					r.addFunction(o.Object(member.Key))
				}
			case "content", "message", "messages", "choices", "tool_calls", "output", "candidates", "parts", "response", "result", "body",
				"contents", "steps", "calls", "request":
				r.read(member.Value, depth+1)
			case "input":
				// A list is a history. Anything else is a prompt, or the arguments of a provider's own tool.
				if jsontext.Value(member.Value).Kind() == '[' {
					r.read(member.Value, depth+1)
				}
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

// addCustom reads a call to one of OpenAI's custom tools, whose input is free text. A JSON
// object there is the arguments. Other text is the argument "input", as apply_patch has it.
func (r *recordReader) addCustom(call wire.Object) {
	arguments := jsontext.Value(call.Text("input"))
	if arguments.Kind() != '{' || !arguments.IsValid(jsontext.AllowDuplicateNames(true)) {
		arguments = jsontext.Value(wire.Object{{Key: "input", Value: wire.String(call.Text("input"))}}.JSON())
	}
	r.add(call, json.RawMessage(arguments))
}

// addRecorded reads a call as `mcpgate calls --json` writes it. It passes over one that
// the gateway made itself, and the denial of a prompt or a resource.
func (r *recordReader) addRecorded(o wire.Object) {
	r.known = true
	if o.Text("parent_id") != "" || o.Text("outcome") == string(ledger.Denied) && strings.Contains(o.Text("tool"), ":") {
		return
	}
	name := func(key string) string {
		if text := o.Text(key); text != ledger.Unnamed {
			return text
		}
		return ""
	}
	call := Call{Name: o.Text("tool"), Recorded: &Recorded{name("model"), name("client"), o.Text("upstream"), seal.Profile(o.Text("profile"))}}
	detail := ledger.Detail{Arguments: o.Get("arguments"), Truncated: string(o.Get("arguments_truncated")) == "true"}
	_ = json.Unmarshal(o.Get("violations"), &detail.Violations) // Most calls have none.
	if detail.Replayable() {
		call.Arguments = detail.Arguments
	}
	r.calls = append(r.calls, call)
}

func (r *recordReader) add(call wire.Object, arguments json.RawMessage) {
	if call.Text("name") == "" {
		r.fail(errors.New(`a call needs a "name"`))
		return
	}
	r.calls = append(r.calls, Call{Name: call.Text("name"), Arguments: arguments})
}

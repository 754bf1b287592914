package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const inputRequired = "input_required"

// mayHave reports whether a result's bytes have a key, at any depth, with a value that
// starts as given. Most results do not, and need no parsing. The key is in camel case.
func mayHave(result json.RawMessage, key, value string) bool {
	// A search stops at each byte that could begin a match, and capitals are the rarest.
	capital := strings.IndexFunc(key, unicode.IsUpper)
	head, tail := []byte(key[:capital]), []byte(key[capital:]+`"`)
	for before, rest, found := bytes.Cut(result, tail); found; before, rest, found = bytes.Cut(rest, tail) {
		if bytes.HasSuffix(before, head) && bytes.HasPrefix(bytes.TrimLeft(rest, ": \t\r\n"), []byte(value)) {
			return true
		}
	}
	return false
}

// parseIfTyped splits a result that has a resultType, and returns nil for any other.
func parseIfTyped(result json.RawMessage) Object {
	if !mayHave(result, "resultType", "") {
		return nil
	}
	object, err := ParseObject(result)
	if err != nil || object.Get("resultType") == nil {
		return nil
	}
	return object
}

// IsToolError reports whether a tool's result says that the tool failed.
func IsToolError(result json.RawMessage) bool {
	if !mayHave(result, "isError", "true") {
		return false
	}
	fields, _ := ParseObject(result)
	return string(fields.Get("isError")) == "true"
}

// IsInterim reports whether a result only asks for input. The request is then
// not over: it is to be sent again, with the answers.
func IsInterim(result json.RawMessage) bool {
	return mayHave(result, "resultType", `"`+inputRequired+`"`) && parseIfTyped(result).Text("resultType") == inputRequired
}

// Interim returns a result that asks for input.
func Interim(requests Object, state string) json.RawMessage {
	return Object{{"resultType", String(inputRequired)}, {"inputRequests", requests.JSON()}, {"requestState", String(state)}}.JSON()
}

// Append adds members, which it must lack, to a JSON object without parsing it.
func Append(object json.RawMessage, members ...Member) json.RawMessage {
	tail := Object(members).JSON()
	if len(tail) == len("{}") {
		return object
	}
	head := bytes.TrimSpace(bytes.TrimSuffix(bytes.TrimSpace(object), []byte("}")))
	if len(head) <= len("{") {
		return tail
	}
	tail[0] = ','
	return slices.Concat(head, tail)
}

// Result puts the result of a method, from either era, in the form of r. All
// that does not differ between the eras stays as it is.
func (r Revision) Result(method string, result json.RawMessage) json.RawMessage {
	object := parseIfTyped(result)
	if r != Stateless {
		if object == nil {
			return result
		}
		return forHandshakeEra(object).JSON()
	}
	if meta := object.Object("_meta"); meta.Get(MetaServer) != nil {
		object = object.With("_meta", meta.With(MetaServer, Self()).JSON())
		result = object.JSON()
	}
	if isCacheable(method) && object.Text("resultType") != inputRequired {
		result = withCacheHints(result)
	}
	if object == nil {
		return Append(result, Member{"resultType", String("complete")})
	}
	return result
}

func forHandshakeEra(result Object) Object {
	result = result.Without("resultType").Without("ttlMs").Without("cacheScope")
	if meta := result.Object("_meta"); len(meta) == 1 && meta.Get(MetaServer) != nil {
		result = result.Without("_meta")
	} else if meta != nil {
		result = result.With("_meta", meta.Without(MetaServer).JSON())
	}
	// Clients of that era throw on any other value. The content still has it.
	if structured := result.Get("structuredContent"); structured != nil && structured[0] != '{' {
		result = result.Without("structuredContent")
		if content, _ := ParseArray(result.Get("content")); len(content) == 0 {
			result = result.With("content", Array(Object{{"type", String("text")}, {"text", String(string(structured))}}.JSON()))
		}
	}
	return result
}

func isCacheable(method string) bool {
	switch method {
	case MethodDiscover, MethodListTools, MethodListPrompts, MethodListResources, MethodListTemplates, MethodReadResource:
		return true
	}
	return false
}

// withCacheHints keeps a server's time, and makes every result private: who may
// see it through the gateway is not something that the server knew.
func withCacheHints(result json.RawMessage) json.RawMessage {
	object, err := ParseObject(result)
	if err != nil {
		return result
	}
	if object.Get("ttlMs") == nil {
		object = object.With("ttlMs", json.RawMessage("0"))
	}
	return object.With("cacheScope", String("private")).JSON()
}

// Error gives an error the code that it has in r.
func (r Revision) Error(method string, err error) error {
	e, ok := errors.AsType[*Error](err)
	if ok && r == Stateless && e.Code == CodeURLElicitation {
		return needsURLElicitation(e)
	}
	if !ok || method != MethodReadResource {
		return err
	}
	object, _ := ParseObject(errorObject(e))
	var code int
	switch {
	case r == Stateless && e.Code == CodeNoResource:
		code = CodeInvalidParams
	case r != Stateless && e.Code == CodeInvalidParams && object.Object("data").Get("uri") != nil:
		code = CodeNoResource
	default:
		return err
	}
	return &Error{Code: code, Message: e.Message, Raw: object.With("code", json.RawMessage(strconv.Itoa(code))).JSON()}
}

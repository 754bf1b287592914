package wire

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/mark3labs/mcp-go/mcp"
)

// SetHeaders sets the headers that mirror a stateless request.
func SetHeaders(header http.Header, method string, params Object) {
	header.Set(HeaderRevision, string(Stateless))
	header.Set(HeaderMethod, method)
	subject, ok := Subject(method, params)
	if !ok {
		subject, ok = routingTask(method, params)
	}
	if ok {
		value, _ := mcp.EncodeHeaderValue(subject) // It takes any string.
		header.Set(HeaderName, value)
	}
}

// CheckHeaders returns an [*Error] unless header mirrors a stateless request.
func CheckHeaders(header http.Header, method string, params Object) error {
	if id, ok := routingTask(method, params); ok && header.Get(HeaderName) != "" {
		if named, _ := mcp.DecodeHeaderValue(header.Get(HeaderName)); named != id {
			return Errorf(CodeHeaderMismatch, "the header %s must repeat the taskId", HeaderName)
		}
	}
	return mismatch(mcp.ValidateStandardHeadersFunc(header.Get, string(Stateless), mcp.MCPMethod(method),
		func() (string, bool) { return Subject(method, params) }))
}

func mismatch(err error) error {
	if err == nil {
		return nil
	}
	return Errorf(CodeHeaderMismatch, "%.512s", err.Error())
}

// ParamHeaders are the arguments that a tool's schema wants in Mcp-Param-* headers.
type ParamHeaders []mcp.ParamHeaderBinding

// ReadParamHeaders returns none for a schema whose x-mcp-header annotations are bad.
func ReadParamHeaders(schema json.RawMessage) ParamHeaders {
	tool := mcp.Tool{RawInputSchema: schema}
	if !bytes.Contains(schema, []byte(`"x-mcp-header"`)) || mcp.ValidateParamHeaderAnnotations(&tool) != nil {
		return nil
	}
	return mcp.ExtractParamHeaderBindings(&tool)
}

// Set mirrors those of the arguments that have a value.
func (m ParamHeaders) Set(header http.Header, arguments json.RawMessage) {
	for _, mirror := range m {
		var parent Object
		value := arguments
		for _, key := range mirror.Path {
			parent, _ = ParseObject(value)
			value = parent.Get(key)
		}
		if Absent(value) || value[0] == '{' || value[0] == '[' {
			continue
		}
		text := string(value)
		if value[0] == '"' {
			text, _ = mcp.EncodeHeaderValue(parent.Text(mirror.Path[len(mirror.Path)-1]))
		} else if n, err := strconv.ParseFloat(text, 64); err == nil && bytes.ContainsAny(value, ".eE") {
			text = strconv.FormatFloat(n, 'f', -1, 64) // 1e3 is an integer too.
		}
		header.Set(mirror.HeaderName(), text)
	}
}

// Check returns an [*Error] unless header mirrors the arguments.
func (m ParamHeaders) Check(header http.Header, arguments json.RawMessage) error {
	if len(m) == 0 {
		return nil
	}
	lookUp := func(name string) (string, bool) { return header.Get(name), header.Values(name) != nil }
	return mismatch(mcp.ValidateParamHeadersWithBindings(lookUp, m, Object{{"arguments", arguments}}.JSON()))
}

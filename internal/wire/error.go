package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/mark3labs/mcp-go/mcp"
)

// The error codes of JSON-RPC.
const (
	CodeParse          = mcp.PARSE_ERROR
	CodeInvalidRequest = mcp.INVALID_REQUEST
	CodeMethodNotFound = mcp.METHOD_NOT_FOUND
	CodeInvalidParams  = mcp.INVALID_PARAMS
	CodeInternal       = mcp.INTERNAL_ERROR
)

// The error codes of MCP.
const (
	CodeNoResource        = mcp.RESOURCE_NOT_FOUND       // in the handshake era
	CodeURLElicitation    = mcp.URL_ELICITATION_REQUIRED // likewise
	CodeHeaderMismatch    = mcp.HEADER_MISMATCH
	CodeMissingCapability = mcp.MISSING_REQUIRED_CLIENT_CAPABILITY
	CodeBadRevision       = mcp.UNSUPPORTED_PROTOCOL_VERSION
)

// ErrTooLarge marks an answer that was dropped for its size, as it would be again.
var ErrTooLarge = errors.New("the answer is larger than the limit")

// An Error is a JSON-RPC error object.
type Error struct {
	Code    int
	Message string
	// Raw, if set, is sent in place of the other fields: a peer's error passes
	// through as the peer wrote it.
	Raw json.RawMessage
}

// Errorf returns an [*Error].
func Errorf(code int, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// ErrorWithData returns an [*Error] that has details.
func ErrorWithData(code int, message string, data Object) error {
	raw := Object{{"code", json.RawMessage(strconv.Itoa(code))}, {"message", String(message)}, {"data", data.JSON()}}
	return &Error{Code: code, Message: message, Raw: raw.JSON()}
}

// MethodNotFound returns the error for a method that is not served.
func MethodNotFound(method string) error {
	return Errorf(CodeMethodNotFound, "mcpgate does not serve the method %.128q", method)
}

// ReadError reads what it can of a peer's error object.
func ReadError(raw json.RawMessage) Error {
	object, _ := ParseObject(raw)
	code, _ := strconv.Atoi(string(object.Get("code")))
	return Error{Code: code, Message: object.Text("message"), Raw: raw}
}

func (e *Error) Error() string { return e.Message }

func errorObject(err error) json.RawMessage {
	e, ok := errors.AsType[*Error](err)
	if !ok {
		e = &Error{Code: CodeInternal, Message: err.Error()}
	}
	if e.Raw != nil {
		return e.Raw
	}
	return Object{{"code", json.RawMessage(strconv.Itoa(e.Code))}, {"message", String(e.Message)}}.JSON()
}

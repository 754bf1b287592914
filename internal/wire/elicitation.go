package wire

import (
	"crypto/rand"
	"encoding/json"
	"errors"
)

// MethodElicitationComplete says that a person has finished a URL elicitation. Like
// an elicitationId and [CodeURLElicitation], only revision 2025-11-25 has it.
const MethodElicitationComplete = "notifications/elicitation/complete"

// RequiredElicitations returns the params of the URL elicitations that an error
// asks for, or nil if it is not [CodeURLElicitation].
func RequiredElicitations(err error) []json.RawMessage {
	e, ok := errors.AsType[*Error](err)
	if !ok || e.Code != CodeURLElicitation {
		return nil
	}
	object, _ := ParseObject(e.Raw)
	elicitations, _ := ParseArray(object.Object("data").Get("elicitations"))
	return elicitations
}

// InputParams puts the params of a request for input, from either era, in the form of r.
func (r Revision) InputParams(method string, params json.RawMessage) json.RawMessage {
	if method != MethodElicit {
		return params
	}
	switch object, err := ParseObject(params); {
	case err != nil || object.Text("mode") != "url":
	case r == Stateless:
		return object.Without("elicitationId").JSON()
	case object.Get("elicitationId") == nil:
		return object.With("elicitationId", String(rand.Text())).JSON()
	}
	return params
}

// needsURLElicitation replaces [CodeURLElicitation], which a stateless client must
// not be sent. The server's message and links stay.
func needsURLElicitation(e *Error) error {
	object, _ := ParseObject(e.Raw)
	return ErrorWithData(CodeMissingCapability, e.Message,
		object.Object("data").With("requiredCapabilities", json.RawMessage(`{"elicitation":{"url":{}}}`)))
}

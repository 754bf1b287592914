package wire

import (
	"encoding/json"
	"errors"
	"slices"
)

// ExtensionTasks is the id of the extension that has tasks in the stateless revision.
const ExtensionTasks = "io.modelcontextprotocol/tasks"

// ErrTaskTakenOver ends the following of a task that still runs, and still needs its session.
var ErrTaskTakenOver = errors.New("another process follows the task")

// ExtensionApps is the id of MCP Apps, and AppsSettings are what mcpgate declares of it.
const (
	ExtensionApps = "io.modelcontextprotocol/ui"
	AppsSettings  = `{"mimeTypes":["text/html;profile=mcp-app"]}`
)

// WithApps returns capabilities that declare MCP Apps.
func WithApps(capabilities Object) Object {
	settings, _ := ParseObject([]byte(AppsSettings))
	return WithExtension(capabilities, ExtensionApps, settings)
}

// relayedExtensions keeps those of a client's extensions that mcpgate relays. A
// server that heard of any other might send what mcpgate cannot deliver.
func relayedExtensions(extensions Object) Object {
	relayed := []string{ExtensionTasks, ExtensionApps}
	return slices.DeleteFunc(extensions, func(m Member) bool { return !slices.Contains(relayed, m.Key) || m.Value[0] != '{' })
}

// HasExtension reports whether a client's or a server's capabilities declare an extension.
func HasExtension(capabilities Object, id string) bool {
	return capabilities.Get("extensions") != nil && !Absent(capabilities.Object("extensions").Get(id))
}

// WithExtension returns capabilities that declare an extension with these settings.
func WithExtension(capabilities Object, id string, settings Object) Object {
	return capabilities.With("extensions", capabilities.Object("extensions").With(id, settings.JSON()).JSON())
}

// WithoutExtension returns capabilities that do not declare an extension.
func WithoutExtension(capabilities Object, id string) Object {
	if !HasExtension(capabilities, id) {
		return capabilities
	}
	if others := capabilities.Object("extensions").Without(id); len(others) > 0 {
		return capabilities.With("extensions", others.JSON())
	}
	return capabilities.Without("extensions")
}

// IsMissingExtension reports whether an error object refuses a request for lack of an
// extension. Servers should say which capability is missing, but need not.
func IsMissingExtension(errorObject json.RawMessage, id string) bool {
	fields, _ := ParseObject(errorObject)
	required := fields.Object("data").Object("requiredCapabilities")
	return ReadError(errorObject).Code == CodeMissingCapability && (required == nil || HasExtension(required, id))
}

// MissingExtension returns the error for a request that needs an extension which
// its client did not declare.
func MissingExtension(id string) error {
	required := WithExtension(nil, id, nil).JSON()
	return ErrorWithData(CodeMissingCapability, "declare the extension "+id+" in the request's capabilities", Object{{"requiredCapabilities", required}})
}

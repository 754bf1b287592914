package wire

import (
	"encoding/json"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpgate/mcpgate/internal/version"
)

// The requests of a client.
const (
	MethodInitialize    = "initialize"
	MethodDiscover      = "server/discover"
	MethodPing          = "ping"
	MethodListTools     = "tools/list"
	MethodCallTool      = "tools/call"
	MethodListPrompts   = "prompts/list"
	MethodGetPrompt     = "prompts/get"
	MethodListResources = "resources/list"
	MethodListTemplates = "resources/templates/list"
	MethodReadResource  = "resources/read"
	MethodSubscribe     = "resources/subscribe"
	MethodUnsubscribe   = "resources/unsubscribe"
	MethodListen        = "subscriptions/listen"
	MethodComplete      = "completion/complete"
	MethodSetLevel      = "logging/setLevel"
)

// The requests of a server for input.
const (
	MethodElicit    = "elicitation/create"
	MethodSample    = "sampling/createMessage"
	MethodListRoots = "roots/list"
)

// The notifications.
const (
	MethodInitialized      = "notifications/initialized"
	MethodCancelled        = "notifications/cancelled"
	MethodProgress         = "notifications/progress"
	MethodLog              = "notifications/message"
	MethodToolsChanged     = "notifications/tools/list_changed"
	MethodPromptsChanged   = "notifications/prompts/list_changed"
	MethodResourcesChanged = "notifications/resources/list_changed"
	MethodRootsChanged     = "notifications/roots/list_changed"
	MethodResourceUpdated  = "notifications/resources/updated"
	MethodAcknowledged     = "notifications/subscriptions/acknowledged"
)

// The headers of streamable HTTP.
const (
	HeaderSession  = mcp.HeaderSessionID
	HeaderRevision = "Mcp-Protocol-Version" // as net/http spells it, which saves each lookup a copy
	HeaderMethod   = mcp.HeaderMethod
	HeaderName     = mcp.HeaderName
)

// The keys of _meta that describe one hop.
const (
	MetaProgress     = "progressToken"
	MetaRevision     = mcp.MetaKeyProtocolVersion
	MetaClient       = mcp.MetaKeyClientInfo
	MetaCapabilities = mcp.MetaKeyClientCapabilities
	MetaServer       = mcp.MetaKeyServerInfo
	MetaLogLevel     = mcp.MetaKeyLogLevel
	MetaSubscription = mcp.MetaKeySubscriptionID
)

// Self is mcpgate's clientInfo and serverInfo.
func Self() json.RawMessage {
	return Object{{"name", json.RawMessage(`"mcpgate"`)}, {"version", String(version.String())}}.JSON()
}

// A ListChange describes the notification that a list has changed.
type ListChange struct {
	Capability string // which has listChanged if the server sends it
	Filter     string // which asks subscriptions/listen for it
	Method     string
}

// ListChanges returns one for each kind of list.
func ListChanges() []ListChange {
	return []ListChange{
		{"tools", "toolsListChanged", MethodToolsChanged},
		{"prompts", "promptsListChanged", MethodPromptsChanged},
		{"resources", "resourcesListChanged", MethodResourcesChanged},
	}
}

// Severity ranks a log level from 1 up, and is 0 for anything else.
func Severity(level string) int {
	return 1 + slices.Index([]string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}, level)
}

// Subject returns the name or URI that a request is about, if it is one of the
// three that go by a name in Mcp-Name and can be asked for input.
func Subject(method string, params Object) (subject string, ok bool) {
	switch method {
	case MethodCallTool, MethodGetPrompt:
		return params.Text("name"), true
	case MethodReadResource:
		return params.Text("uri"), true
	}
	return "", false
}

// Inputs keeps those of a client's capabilities that mcpgate relays: the kinds of
// input that it can be asked for, and some extensions.
func Inputs(capabilities Object) Object {
	var kept Object
	for _, m := range capabilities {
		switch m.Key {
		case "sampling", "elicitation", "roots":
			if m.Value[0] == '{' {
				kept = append(kept, m)
			}
		case "extensions":
			if relayed := relayedExtensions(capabilities.Object(m.Key)); len(relayed) > 0 {
				kept = append(kept, Member{m.Key, relayed.JSON()})
			}
		}
	}
	return kept
}

// CanAnswer reports whether a client's capabilities cover a request for input.
func CanAnswer(capabilities Object, method string, params json.RawMessage) bool {
	switch method {
	case MethodListRoots:
		return capabilities.Get("roots") != nil
	case MethodSample:
		return capabilities.Get("sampling") != nil
	case MethodElicit:
		modes := capabilities.Object("elicitation")
		if asked, _ := ParseObject(params); asked.Text("mode") == "url" {
			return modes.Get("url") != nil
		}
		// Before there were modes, the capability meant forms.
		return modes != nil && (modes.Get("form") != nil || modes.Get("url") == nil)
	}
	return false
}

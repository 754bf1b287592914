package wire

import (
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
)

// The methods that mcpgate sends or serves.
const (
	MethodInitialize   = string(mcp.MethodInitialize)
	MethodInitialized  = string(mcp.MethodNotificationInitialized)
	MethodDiscover     = string(mcp.MethodServerDiscover)
	MethodPing         = string(mcp.MethodPing)
	MethodCancelled    = string(mcp.MethodNotificationCancelled)
	MethodListTools    = string(mcp.MethodToolsList)
	MethodCallTool     = string(mcp.MethodToolsCall)
	MethodToolsChanged = string(mcp.MethodNotificationToolsListChanged)
)

// The headers of streamable HTTP.
const (
	HeaderSession  = mcp.HeaderSessionID
	HeaderRevision = mcp.HeaderProtocolVersion
)

// A Revision is a version of MCP. Code elsewhere asks it what it allows, and
// never compares dates.
type Revision string

// LatestHandshake is the last revision that opens with initialize. Later ones
// are stateless: each request says in its _meta who is asking.
const LatestHandshake Revision = mcp.LATEST_LEGACY_PROTOCOL_VERSION

// Negotiate returns the revision with which to answer an initialize request.
func Negotiate(asked string) Revision {
	return Revision(mcp.NegotiateLegacyVersion(asked))
}

// Supported lists the revisions that mcpgate speaks, newest first.
func Supported() []string { return mcp.LegacyProtocolVersions() }

// IsSupported reports whether mcpgate speaks r.
func (r Revision) IsSupported() bool { return slices.Contains(Supported(), string(r)) }

// HasBatches reports whether a peer may send an array of messages. Only one
// revision names batches; the one before it left them to JSON-RPC.
func (r Revision) HasBatches() bool {
	return r == mcp.ProtocolVersion20250326 || r == mcp.ProtocolVersion20241105
}

// EndToEnd returns the members of a request's _meta that are meant for the
// final server. The others describe one hop: servers refuse another era's
// reserved keys, and a progress token is unique only to its client.
func EndToEnd(meta Object) Object {
	return slices.DeleteFunc(slices.Clone(meta), func(m Member) bool {
		return m.Key == "progressToken" ||
			strings.HasPrefix(m.Key, "io.modelcontextprotocol/") ||
			strings.HasPrefix(m.Key, "mcpgate/")
	})
}

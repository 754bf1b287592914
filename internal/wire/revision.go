package wire

import (
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
)

// A Revision is a version of MCP. Code elsewhere asks it what it allows, and
// never compares dates.
type Revision string

const (
	// LatestHandshake is the last revision that opens with initialize.
	LatestHandshake Revision = mcp.LATEST_LEGACY_PROTOCOL_VERSION
	// Stateless is the revision in which each request says in its _meta who is
	// asking, and a server asks for input by way of its result.
	Stateless Revision = mcp.ProtocolVersion20260728
)

// Negotiate returns the revision with which to answer an initialize request.
func Negotiate(asked string) Revision {
	return Revision(mcp.NegotiateLegacyVersion(asked))
}

// Supported lists the revisions that mcpgate speaks, newest first.
func Supported() []string {
	return append([]string{string(Stateless)}, mcp.LegacyProtocolVersions()...)
}

// HasHandshake reports whether r is a known revision that opens with initialize.
func (r Revision) HasHandshake() bool {
	return r != Stateless && mcp.IsValidProtocolVersion(string(r))
}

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
		return m.Key == MetaProgress ||
			strings.HasPrefix(m.Key, "io.modelcontextprotocol/") ||
			strings.HasPrefix(m.Key, "mcpgate/")
	})
}

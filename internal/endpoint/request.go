package endpoint

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// ScopeWildcard is the wildcard in a route's pattern that gives [Client.Scope].
const ScopeWildcard = "scope"

// A Client is how a client described itself: at initialize, or in this request
// if its revision is stateless. It never changes during a session.
type Client struct {
	Name     string
	Revision wire.Revision
	// Capabilities are the kinds of input that the client can be asked for, and its extensions.
	Capabilities wire.Object
	// Scope is the NAME of /mcp/NAME.
	Scope string
	// Query and Header may be nil. Only Mcpgate-* headers are kept, since any other
	// could be a proxy's credential.
	Query  url.Values
	Header http.Header
}

// A Request is a client's request. A handler must not modify it. Copies send to
// the same client with [Request.Ask] and [Request.Notify].
type Request struct {
	Client Client
	// Owner, Header and RemoteAddr are those of the HTTP request that carried
	// this one, and are zero on stdio.
	Owner      Owner
	Header     http.Header
	RemoteAddr string
	// ID is only for telemetry, since clients reuse ids.
	ID     json.RawMessage
	Method string
	Params wire.Object
	// Meta is the _meta of Params, or nil if that is not an object.
	Meta wire.Object
	// LogLevel is the lowest log level that the client asked for, or "".
	LogLevel string
	// Session is nil for a stateless request over HTTP.
	Session *Session
	// Mailbox receives the updates that a resources/subscribe or a [MethodWatchTask] asks for.
	Mailbox *Mailbox

	channel *clientChannel
}

// An Owner is the authenticated sender of an HTTP request.
type Owner struct {
	// ID is the same for all of one owner's requests. A session belongs to the
	// ID that opened it, and is unknown to any other.
	ID string
	// Identity is passed to the [Handler] as it is.
	Identity any
}

type ownerKey struct{}

// WithOwner returns a context in which middleware records a request's owner.
func WithOwner(ctx context.Context, owner Owner) context.Context {
	return context.WithValue(ctx, ownerKey{}, owner)
}

// A transportInfo is what the transport knows about an incoming message.
type transportInfo struct {
	owner        Owner
	header       http.Header
	remoteAddr   string
	scope, query string
	queue        *sendQueue // nil if the transport can send only the response
}

func transportInfoOf(r *http.Request) transportInfo {
	owner, _ := r.Context().Value(ownerKey{}).(Owner)
	return transportInfo{owner: owner, header: r.Header, remoteAddr: r.RemoteAddr, scope: r.PathValue(ScopeWildcard), query: r.URL.RawQuery}
}

// parseRequest builds the Request for a message.
func (t transportInfo) parseRequest(m wire.Message) (Request, error) {
	r := Request{Owner: t.owner, Header: t.header, RemoteAddr: t.remoteAddr, ID: m.ID, Method: m.Method}
	if wire.Absent(m.Params) {
		return r, nil
	}
	params, err := wire.ParseObject(m.Params)
	if err != nil {
		return r, wire.Errorf(wire.CodeInvalidParams, "params: %v", err)
	}
	r.Params = params
	if params.Get("_meta") != nil {
		r.Meta = params.Object("_meta")
	}
	return r, nil
}

// parseQuery gives the key of a pair that cannot be read an empty value, so that
// a handler can refuse it where leaving it out would grant more.
func parseQuery(query string) url.Values {
	values, err := url.ParseQuery(query)
	if err == nil {
		return values
	}
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' }) {
		if key, _, _ := strings.Cut(pair, "="); !values.Has(key) {
			values.Set(key, "")
		}
	}
	return values
}

func (t transportInfo) newClient(revision wire.Revision, info, capabilities wire.Object) Client {
	client := Client{
		Name: fmt.Sprintf("%.128s", info.Text("name")), Revision: revision,
		Capabilities: wire.Inputs(capabilities), Scope: t.scope,
	}
	if t.query != "" {
		client.Query = parseQuery(t.query)
	}
	for name, values := range t.header {
		if strings.HasPrefix(name, "Mcpgate-") {
			if client.Header == nil {
				client.Header = http.Header{}
			}
			client.Header[name] = values
		}
	}
	return client
}

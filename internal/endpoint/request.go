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

// ScopeWildcard names the part of a route's pattern that is [Client.Scope].
const ScopeWildcard = "scope"

// A Client is what a peer said of itself: at initialize, or in this request if
// its revision is stateless. It never changes under a session.
type Client struct {
	Name     string
	Revision wire.Revision
	// Capabilities are the kinds of input that the client can be asked for.
	Capabilities wire.Object
	// Scope is the NAME of /mcp/NAME.
	Scope string
	// Query and Header may be nil. Of the headers, only
	// mcpgate's own are kept: any other could be a proxy's credential.
	Query  url.Values
	Header http.Header
}

// A Request is a client's request. A handler only reads it.
type Request struct {
	Client Client
	// Owner, Header and RemoteAddr are those of the HTTP request that carried
	// this one, and are zero on stdio.
	Owner      Owner
	Header     http.Header
	RemoteAddr string
	// ID is only for telemetry: clients reuse them.
	ID     json.RawMessage
	Method string
	Params wire.Object
	// Meta is the _meta of Params, or nil if that is no object.
	Meta wire.Object
	// LogLevel is the least severe that the client asked to hear of, or "".
	LogLevel string
	// Session is nil for a stateless request over HTTP.
	Session *Session
	// Mailbox is where the updates go that a resources/subscribe asks for.
	Mailbox *Mailbox

	back *wayBack
}

type requestKey struct{}

// RequestOf returns the request that a [Handler] was given ctx for, or nil.
func RequestOf(ctx context.Context) *Request {
	r, _ := ctx.Value(requestKey{}).(*Request)
	return r
}

// An Owner is who authentication found behind an HTTP request.
type Owner struct {
	// ID is the same for all of one owner's requests. A session belongs to the
	// ID that opened it, and is unknown to any other.
	ID string
	// Identity is handed on to the [Handler] unread.
	Identity any
}

type ownerKey struct{}

// WithOwner returns the context with which middleware passes a request on.
func WithOwner(ctx context.Context, owner Owner) context.Context {
	return context.WithValue(ctx, ownerKey{}, owner)
}

// A carrier is what the transport knows of a message, and its way back.
type carrier struct {
	owner        Owner
	header       http.Header
	remoteAddr   string
	scope, query string
	out          *outbox // nil if nothing can go ahead of the response
}

func carrierOf(r *http.Request) carrier {
	owner, _ := r.Context().Value(ownerKey{}).(Owner)
	return carrier{owner: owner, header: r.Header, remoteAddr: r.RemoteAddr, scope: r.PathValue(ScopeWildcard), query: r.URL.RawQuery}
}

// request reads a message's params.
func (c carrier) request(m wire.Message) (Request, error) {
	r := Request{Owner: c.owner, Header: c.header, RemoteAddr: c.remoteAddr, ID: m.ID, Method: m.Method}
	if wire.Absent(m.Params) {
		return r, nil
	}
	params, err := wire.ParseObject(m.Params)
	if err != nil {
		return r, wire.Errorf(wire.CodeInvalidParams, "params: %v", err)
	}
	if r.Params = params; params.Get("_meta") != nil {
		r.Meta = params.Object("_meta")
	}
	return r, nil
}

func (c carrier) client(revision wire.Revision, info, capabilities wire.Object) Client {
	client := Client{
		Name: fmt.Sprintf("%.128s", info.Text("name")), Revision: revision,
		Capabilities: wire.Inputs(capabilities), Scope: c.scope,
	}
	if c.query != "" {
		client.Query, _ = url.ParseQuery(c.query) // It keeps the pairs that it can read.
	}
	for name, values := range c.header {
		if strings.HasPrefix(name, "Mcpgate-") {
			if client.Header == nil {
				client.Header = http.Header{}
			}
			client.Header[name] = values
		}
	}
	return client
}

package endpoint

import (
	"context"
	"net/http"
	"net/url"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// A Client is what a peer said of itself: at initialize, or in this request if
// its revision is stateless. It never changes under a session.
type Client struct {
	Name     string
	Revision wire.Revision
	// Query and Header, which lacks the credentials, are nil on stdio.
	Query  url.Values
	Header http.Header
}

// A Request is a client's request, less its id. A handler only reads it.
type Request struct {
	Client Client
	// Owner and Header are those of the HTTP request that carried this one, and
	// are zero on stdio.
	Owner  Owner
	Header http.Header
	Method string
	Params wire.Object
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

// A carrier is what the transport knows of a message.
type carrier struct {
	owner  Owner
	header http.Header
	query  string
}

func carrierOf(r *http.Request) carrier {
	owner, _ := r.Context().Value(ownerKey{}).(Owner)
	return carrier{owner: owner, header: r.Header, query: r.URL.RawQuery}
}

// client returns the part of a [Client] that comes from the transport.
func (c carrier) client() Client {
	if c.header == nil {
		return Client{}
	}
	query, _ := url.ParseQuery(c.query) // It keeps the pairs that it can read.
	header := c.header.Clone()
	header.Del("Authorization")
	header.Del("Cookie")
	return Client{Query: query, Header: header}
}

package endpoint

import (
	"context"
	"encoding/json"
)

type requestKey struct{}

func withRequest(ctx context.Context, r Request) context.Context {
	return context.WithValue(ctx, requestKey{}, &r)
}

// RequestOf returns the request that a [Handler] was given ctx for, or nil.
func RequestOf(ctx context.Context) *Request {
	r, _ := ctx.Value(requestKey{}).(*Request)
	return r
}

// Ask calls [Request.Ask] on the request that ctx belongs to.
func Ask(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	r := RequestOf(ctx)
	if r == nil {
		return nil, ErrCannotAsk
	}
	return r.Ask(ctx, method, params)
}

package outcome

import "github.com/mcpgate/mcpgate/upstreams"

// An UnlistedError is that of a call which was not sent, since its upstream has
// not listed the tools to check it against.
type UnlistedError struct{ Upstream, Why string }

func (e *UnlistedError) Error() string { return upstreams.ErrNotSent.Error() + ": " + e.Why }
func (e *UnlistedError) Unwrap() error { return upstreams.ErrNotSent }

package backend

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/credential"
	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/upstreams"
)

// sweepEvery is how soon the session of a login that has ended is closed. Its calls stop at once.
const sweepEvery = 2 * time.Second

// OpenCredentials must come before [Backend.Start]. The ledger may be nil.
func (b *Backend) OpenCredentials(l *ledger.Ledger) (err error) {
	if b.cfg.PerCaller != nil {
		b.credentials, err = credential.New(*b.cfg.PerCaller, b.cfg.Config, l, b.opts.Log)
	}
	return err
}

// Credentials returns nil unless each caller has a credential of their own. b may be nil.
func (b *Backend) Credentials() *credential.Source {
	if b == nil {
		return nil
	}
	return b.credentials
}

// StopListing stops the shared instance of an upstream that is listed from its pin.
// It must be one whose callers have credentials, so that the instance serves nobody.
func (b *Backend) StopListing() {
	if !b.fromPin.Swap(true) && b.Started() {
		b.spawn(b.shared.Close)
	}
}

// noteReport takes in what a credential's instance reports.
func (b *Backend) noteReport(own *isolatedInstance, listing upstreams.Listing, err error) {
	if err == nil && b.fromPin.Load() {
		b.described.Do(func() { b.opts.Described(b, listing) })
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	own.down = err != nil
	invalidate(&own.index)
	if b.isolated[own.key] == own {
		b.stopIfDown(own)
	}
}

// stopIfDown keeps a credential from being tried again in the background, and lets
// its caller's next request start afresh. It needs b.mu.
func (b *Backend) stopIfDown(own *isolatedInstance) {
	if own.down && own.users == 0 {
		b.stopIsolated(own)
	}
}

// evictIdle stops the instance that has been unused longest, if any is unused. It needs b.mu.
func (b *Backend) evictIdle() {
	var oldest *isolatedInstance
	for _, own := range b.isolated {
		if own.users == 0 && (oldest == nil || own.lastUsed.Before(oldest.lastUsed)) {
			oldest = own
		}
	}
	if oldest != nil {
		b.stopIsolated(oldest)
	}
}

// closeEndedLogins keeps a subscription from outliving the login that it was made with.
func (b *Backend) closeEndedLogins() {
	for ticks := time.Tick(sweepEvery); ; {
		select {
		case <-b.current.Done():
			return
		case <-ticks:
		}
		// Those that start after this may have logins that the query does not see.
		b.mu.Lock()
		running := slices.Collect(maps.Values(b.isolated))
		b.mu.Unlock()
		if len(running) == 0 {
			continue
		}
		ids, err := b.credentials.Logins().IDs(b.current)
		b.mu.Lock()
		for _, own := range running {
			if err == nil && !ids[own.loginID] && b.isolated[own.key] == own {
				b.stopIsolated(own)
			}
		}
		b.mu.Unlock()
	}
}

// callerError makes the error of a request ready for its caller and its record.
// server is nil if the request got none.
func (b *Backend) callerError(ctx context.Context, p *peer.Peer, server *instance, err error) error {
	if err == nil || b.credentials == nil {
		return err
	}
	return b.credentials.WithLink(ctx, p, server.redactAnswer(err))
}

// redactAnswer takes the caller's credential out of the message of a server's
// error, which is what is logged and recorded. The caller gets the raw error.
func (server *instance) redactAnswer(err error) error {
	if answer, ok := errors.AsType[*upstreams.RPCError](err); ok && server != nil && server.transport != nil {
		answer.Message = server.transport.Redact(answer.Message)
	}
	return err
}

// RedactQuestion takes the caller's credential out of a server's request that the ledger is to keep.
func (b *Backend) RedactQuestion(ctx context.Context, p *peer.Peer, params json.RawMessage) (json.RawMessage, error) {
	if b.Credentials() == nil {
		return params, nil
	}
	server, release, err := b.instanceFor(ctx, p, nil)
	if err != nil {
		return nil, err
	}
	defer release()
	return server.transport.RedactAnswer(params), nil
}

// redactStored takes the caller's credential out of a result or a raw error that
// the ledger is to keep. The state of a request for input must go back as it came.
func (server *instance) redactStored(result json.RawMessage, err error) json.RawMessage {
	if server.transport == nil || err == nil && outcome.Of(result, nil).Kind == ledger.InputRequired {
		return result
	}
	if answer, ok := errors.AsType[*upstreams.RPCError](err); ok {
		answer.Raw = server.transport.RedactAnswer(answer.Raw)
	}
	return server.transport.RedactAnswer(result)
}

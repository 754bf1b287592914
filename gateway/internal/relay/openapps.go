package relay

import (
	"context"
	"fmt"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/upstreams"
)

// A call does not say which app made it, but it can come only from one that the client
// shows. So the ledger notes whose apps a client has opened. Only a call of a tool by
// the model's name for it opens an app, since a host lets an app read another's page.

const (
	// openFor is how long an app counts as open.
	openFor = 7 * 24 * time.Hour
	// anyUpstream stands in for the name in the note that some app is open.
	anyUpstream = ""
)

// AdmitForApp notes a call that opens an app. It refuses an app's call to an upstream
// whose own app the client has not opened, if the client has opened another's.
func (r *Relay) AdmitForApp(ctx context.Context, call *catalog.Call) error {
	served := call.View.AppUpstreams()
	if served == 0 || call.Wrapped || r.Audit.Ledger == nil {
		return nil
	}
	u := call.Entry.Upstream
	if call.Entry.OpensApp() { // Even if it is the only one, since another upstream may yet start.
		if err := r.noteOpen(ctx, call.View, u.Name); err != nil {
			u.Log.Warn("cannot note that an app is open, so its calls may be refused", "error", err)
		}
	}
	if served == 1 || !call.Entry.ForApp() {
		return nil
	}
	allowed, err := r.mayReach(ctx, call.View, u.Name)
	if err != nil {
		u.Log.Error("cannot read which apps are open, so an app's call is refused", "error", err)
		return fmt.Errorf("%w: the gateway cannot reach its ledger, and its log says why", upstreams.ErrNotSent)
	}
	if !allowed {
		return fmt.Errorf("%w %.128q: it is for the app of %q, and this client has opened only other upstreams' apps; have the model call that app's tool first, or connect to the upstream alone, at /mcp/%s",
			outcome.ErrUnknownTool, call.Name, u.Name, u.Name)
	}
	return nil
}

func (r *Relay) noteOpen(ctx context.Context, view *catalog.View, upstream string) error {
	for _, name := range []string{upstream, anyUpstream} {
		if err := r.Audit.Ledger.Sessions.Put(ctx, openKey(view, name), []byte("open"), time.Now().Add(openFor)); err != nil {
			return err
		}
	}
	return nil
}

// mayReach allows a client that has opened no app, since it may have restored one from an earlier session.
func (r *Relay) mayReach(ctx context.Context, view *catalog.View, upstream string) (bool, error) {
	if own, err := r.Audit.Ledger.Sessions.Get(ctx, openKey(view, upstream)); own != nil || err != nil {
		return own != nil, err
	}
	other, err := r.Audit.Ledger.Sessions.Get(ctx, openKey(view, anyUpstream))
	return other == nil, err
}

// openKey tells clients apart by their session or, without one, by their caller and their name.
func openKey(view *catalog.View, upstream string) ledger.SessionKey {
	p := view.Peer
	return ledger.SessionKey{Kind: "open-app", Owner: p.Request.Owner.ID, ID: fmt.Sprintf("%q %q %q %q", view.LedgerScope, p.SessionID(), p.Client, upstream)}
}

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
// shows. So where several upstreams have apps, the ledger notes whose a client has opened.
// Only the model's call of a tool opens its app, since an app can read another's page.

const (
	// openFor is how long an app counts as open.
	openFor = 7 * 24 * time.Hour
	// anyUpstream stands in for the name in the note that some app is open.
	anyUpstream = ""
)

// AdmitForApp notes a call that opens an app. It refuses an app's call to an upstream
// whose own app the client has not opened, if the client has opened another's.
func (r *Relay) AdmitForApp(ctx context.Context, call *catalog.Call) error {
	if !call.View.ServesSeveralApps() || call.Wrapped || r.Audit.Ledger == nil {
		return nil
	}
	u, allowed := call.Entry.Upstream, true
	var err error
	switch {
	case call.Entry.OpensApp():
		err = r.noteOpen(ctx, call.View, u.Name)
	case call.Entry.ForApp():
		allowed, err = r.mayReach(ctx, call.View, u.Name)
	}
	if err != nil {
		u.Log.Error("cannot keep track of a client's open apps, so its call is refused", "error", err)
		return fmt.Errorf("%w: the gateway cannot reach its ledger, and its log says why", upstreams.ErrNotSent)
	}
	if !allowed {
		return fmt.Errorf("%w %.128q: it is for the app of %q, and this client has opened only other upstreams' apps; have the model call that app's tool first, or connect to the upstream alone, at /mcp/%s",
			outcome.ErrUnknownTool, call.Name, u.Name, u.Name)
	}
	return nil
}

func (r *Relay) noteOpen(ctx context.Context, view *catalog.View, upstream string) error {
	for _, name := range []string{anyUpstream, upstream} {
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

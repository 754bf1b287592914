package gateway

import (
	"cmp"
	"fmt"
	"net/http"
	"time"
)

// The default waits for calls in flight. Clients kill a stdio server two
// seconds after they close its stdin, and its children must be stopped by then.
const (
	stdioDrain = time.Second
	httpDrain  = 10 * time.Second
)

// Drain refuses new requests, fails /readyz, and waits for the requests in
// flight, up to [Config.DrainTimeout]. [Gateway.Close] must follow.
func (g *Gateway) Drain() { g.endpoint.Drain(cmp.Or(g.drainTimeout, httpDrain)) }

// The probes say nothing that needs a credential.
func (g *Gateway) routeProbes(mux *http.ServeMux) {
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	// An upstream that is down does not count: it is down for every replica, and
	// the others' tools still work.
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !g.endpoint.Accepting():
			http.Error(w, "shutting down", http.StatusServiceUnavailable)
		case g.catalog.Load().has(phase.starting) && time.Since(g.started) < g.listWait:
			http.Error(w, "starting", http.StatusServiceUnavailable)
		case !g.gate.Ready(r.Context()):
			http.Error(w, "the ledger cannot be read", http.StatusServiceUnavailable)
		default:
			fmt.Fprintln(w, "ready")
		}
	})
}

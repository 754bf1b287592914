package gateway

import (
	"fmt"
	"net/http"

	"github.com/mcpgate/mcpgate/internal/endpoint"
)

// Handler serves streamable HTTP at /mcp, one upstream alone at /mcp/NAME, probes
// at /healthz and /readyz, Prometheus metrics at /metrics, and the pages of
// [PerCaller] under /login/ and /logout/.
// Clients hold streams open, so [http.Server.Shutdown] returns only after [Gateway.Close].
func (g *Gateway) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/mcp", g.endpoint)
	mux.Handle("/mcp/{"+endpoint.ScopeWildcard+"...}", g.endpoint)
	// The probes say nothing that needs a credential.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", g.serveReady)
	mux.Handle("/.well-known/", g.endpoint.ForClients(http.HandlerFunc(g.gate.ServeMetadata)))
	mux.Handle("/", g.loginPages(g.operatorPages()))
	return mux
}

// serveReady does not count an upstream that is down: it is down for every
// replica, and the others' tools still work.
func (g *Gateway) serveReady(w http.ResponseWriter, r *http.Request) {
	switch {
	case !g.endpoint.Accepting():
		http.Error(w, "shutting down", http.StatusServiceUnavailable)
	case g.registry.Starting():
		http.Error(w, "starting", http.StatusServiceUnavailable)
	case !g.gate.Ready(r.Context()):
		http.Error(w, "the ledger cannot be read", http.StatusServiceUnavailable)
	case g.audit.Ledger != nil && g.audit.Ledger.Check(r.Context()) != nil:
		http.Error(w, "the ledger is locked, or cannot be written", http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(w, "ready")
	}
}

// operatorPages is all that is served to whoever runs the gateway, and not to
// its callers: the metrics, and the console.
func (g *Gateway) operatorPages() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", g.audit.Telemetry.Metrics())
	if g.console != nil {
		mux.Handle("/", g.console)
	} else {
		mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "not found; the MCP endpoint is /mcp", http.StatusNotFound)
		})
	}
	return g.endpoint.Guarded(g.gate.Operators(mux))
}

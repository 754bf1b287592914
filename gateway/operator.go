package gateway

import "net/http"

// operatorPages is all that is served to whoever runs the gateway, and not to
// its callers: the metrics, and the console.
func (g *Gateway) operatorPages() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", g.telemetry.Metrics())
	if g.console != nil {
		mux.Handle("/", g.console)
	} else {
		mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "not found; the MCP endpoint is /mcp", http.StatusNotFound)
		})
	}
	return g.endpoint.Guarded(g.gate.Operators(mux))
}

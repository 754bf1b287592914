package endpoint

import (
	"net/http"
	"strings"
)

// Guarded holds pages to the same Host and Origin as the endpoint.
func (s *Server) Guarded(pages http.Handler) http.Handler { return s.guard.around(pages) }

// Guarded is [Server.Guarded] for pages with no endpoint beside them, and so no
// allowed origins.
func Guarded(pages http.Handler) http.Handler { return guard{}.around(pages) }

func (g guard) around(pages http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := g.admit(w, r); err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
		// An origin that may call tools may not, for that, read others' calls.
		for name := range w.Header() {
			if strings.HasPrefix(name, "Access-Control-") {
				w.Header().Del(name)
			}
		}
		pages.ServeHTTP(w, r)
	})
}

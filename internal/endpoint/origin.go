package endpoint

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/mcpgate/mcpgate/internal/loopback"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// An originPolicy stops untrusted web pages from calling a local gateway.
type originPolicy struct {
	origins map[string]bool // scheme://host[:port]
	hosts   map[string]bool // the origins' host names
}

func newOriginPolicy(allowed []string) (originPolicy, error) {
	p := originPolicy{origins: map[string]bool{}, hosts: map[string]bool{}}
	for _, given := range allowed {
		origin := strings.ToLower(strings.TrimSuffix(given, "/"))
		u, err := url.Parse(origin)
		if err != nil || u.Host == "" || origin != u.Scheme+"://"+u.Host || strings.Contains(origin, "*") {
			return originPolicy{}, fmt.Errorf("the allowed origin %q is not of the form https://host or https://host:port", given)
		}
		p.origins[origin], p.hosts[u.Hostname()] = true, true
	}
	return p, nil
}

// check validates Host and Origin, and sets CORS headers for a listed origin.
func (p originPolicy) check(w http.ResponseWriter, r *http.Request) error {
	// DNS rebinding needs a name that the attacker controls, so an IP address is
	// always safe.
	host := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	if _, err := netip.ParseAddr(host); err != nil && host != "localhost" && !p.hosts[host] {
		return fmt.Errorf("the host %.128q is not allowed; use localhost or an address, or name it in public_url or allowed_origins", r.Host)
	}

	origin := strings.ToLower(r.Header.Get("Origin"))
	switch {
	case p.origins[origin]:
		header := w.Header()
		header.Set("Access-Control-Allow-Origin", origin)
		header.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
		header.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
		header.Set("Access-Control-Expose-Headers", wire.HeaderSession)
		header.Add("Vary", "Origin")
	case origin != "" && !isLoopbackOrigin(origin):
		return fmt.Errorf("the origin %.128q is not allowed; add it to allowed_origins if you trust it", origin)
	}
	return nil
}

func isLoopbackOrigin(origin string) bool {
	u, err := url.Parse(origin)
	return err == nil && loopback.Host(u.Hostname())
}

// ForClients applies the endpoint's Host and Origin checks and CORS to next.
func (s *Server) ForClients(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := s.origins.check(w, r); err != nil {
			s.cfg.Log.Warn("refused a request", "reason", err)
			writeError(w, http.StatusForbidden, nil, "%v", err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// Guarded applies the endpoint's Host and Origin checks to pages, without CORS.
func (s *Server) Guarded(pages http.Handler) http.Handler { return s.origins.wrapPages(pages) }

// Guarded is like [Server.Guarded] with no allowed origins beyond loopback.
func Guarded(pages http.Handler) http.Handler { return originPolicy{}.wrapPages(pages) }

func (p originPolicy) wrapPages(pages http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := p.check(w, r); err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
		// An origin that may call tools must still not read other callers' calls.
		for name := range w.Header() {
			if strings.HasPrefix(name, "Access-Control-") {
				w.Header().Del(name)
			}
		}
		pages.ServeHTTP(w, r)
	})
}

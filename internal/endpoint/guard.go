package endpoint

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// A guard keeps web pages away from a gateway on the user's own machine.
type guard struct {
	origins map[string]bool // scheme://host[:port]
	hosts   map[string]bool // the origins' host names
}

func newGuard(allowed []string) (guard, error) {
	g := guard{origins: map[string]bool{}, hosts: map[string]bool{}}
	for _, given := range allowed {
		origin := strings.ToLower(strings.TrimSuffix(given, "/"))
		u, err := url.Parse(origin)
		if err != nil || u.Host == "" || origin != u.Scheme+"://"+u.Host || strings.Contains(origin, "*") {
			return guard{}, fmt.Errorf("the allowed origin %q is not of the form https://host or https://host:port", given)
		}
		g.origins[origin], g.hosts[u.Hostname()] = true, true
	}
	return g, nil
}

// admit checks Host and Origin, and sets the CORS headers for a listed origin.
func (g guard) admit(w http.ResponseWriter, r *http.Request) error {
	// DNS rebinding needs a name that the page's owner controls, so an address
	// is always safe.
	host := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	if _, err := netip.ParseAddr(host); err != nil && host != "localhost" && !g.hosts[host] {
		return fmt.Errorf("the host %.128q is not allowed; use localhost or an address, or add it to the allowed origins", r.Host)
	}

	origin := strings.ToLower(r.Header.Get("Origin"))
	switch {
	case g.origins[origin]:
		header := w.Header()
		header.Set("Access-Control-Allow-Origin", origin)
		header.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
		header.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
		header.Set("Access-Control-Expose-Headers", wire.HeaderSession)
		header.Add("Vary", "Origin")
	case origin != "" && !isLoopback(origin):
		return fmt.Errorf("the origin %.128q is not allowed; add it to the allowed origins if you trust it", origin)
	}
	return nil
}

func isLoopback(origin string) bool {
	u, err := url.Parse(origin)
	if err != nil {
		return false
	}
	address, err := netip.ParseAddr(u.Hostname())
	return u.Hostname() == "localhost" || err == nil && address.IsLoopback()
}

// Package loopback recognizes the hosts that only this machine can reach.
package loopback

import (
	"net/netip"
	"strings"
)

// Host reports whether host is "localhost" or a loopback address. It takes no
// port and no brackets, as [net/url.URL.Hostname] returns it. No name is
// resolved, since whoever owns a name decides where it leads.
func Host(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback()
	}
	return strings.ToLower(host) == "localhost"
}

package backend

import (
	"testing"

	"github.com/mcpgate/mcpgate/upstreams"
)

func TestAnUpstreamsAddressHoldsNoSecret(t *testing.T) {
	for url, want := range map[string]string{
		"https://me:password@mcp.example/path?key=value": "mcp.example:443", "http://[::1]:81/mcp": "[::1]:81", "https://hidden.example/": "", "": "",
	} {
		if got := addressOf(upstreams.Config{URL: url, Secrets: []string{"hidden"}}); got != want {
			t.Errorf("%q has the address %q, want %q", url, got, want)
		}
	}
}

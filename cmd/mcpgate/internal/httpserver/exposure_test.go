package httpserver

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/mcptest"
)

// This test only asks; nothing listens.
func TestOtherMachinesNeedAuthentication(t *testing.T) {
	const refused, warned = "there is no authentication", "in the clear"
	for _, test := range []struct {
		file     string
		hasToken bool
		want     string
	}{
		{"listen: localhost:1", false, ""},
		{"listen: '[::1]:1'", false, ""},
		{"public_url: http://localhost:2", false, ""},
		{"listen: 0.0.0.0:1", false, refused},
		{"listen: ':1'", false, refused},
		{"listen: '[::]:1'", false, refused},
		{"listen: localhost.example:1", false, refused},
		{"public_url: https://mcp.example", false, refused},
		{"listen: 0.0.0.0:1", true, warned},
		{"listen: 0.0.0.0:1\npublic_url: https://mcp.example", true, ""},
		{"listen: 0.0.0.0:1\noidc: {issuer: 'https://id.example', audience: a}", false, warned},
	} {
		t.Chdir(t.TempDir())
		flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
		config.AddFlags(flags)
		err := os.WriteFile("mcpgate.yaml", []byte("state_dir: state\n"+test.file), 0o600)
		if err != nil {
			t.Fatal(err)
		}
		cfg, err := config.Load(flags)
		if err != nil {
			t.Fatal(err)
		}
		if test.hasToken {
			l, err := ledger.Open(t.Context(), cfg.Ledger())
			if err == nil {
				err = l.Tokens.Add(t.Context(), ledger.Token{Name: "ci"})
				l.Close()
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		log := &mcptest.Log{}
		err = checkExposure(t.Context(), cfg, log.Logger())
		said := log.String()
		if err != nil {
			said = err.Error()
		}
		if !strings.Contains(said, test.want) || (said == "") != (test.want == "") || (err != nil) != (test.want == refused) {
			t.Errorf("%+v: got %q", test, said)
		}
	}
}

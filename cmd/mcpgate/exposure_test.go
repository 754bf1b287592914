package main

import (
	"bufio"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"regexp"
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
				err = l.AddToken(t.Context(), ledger.Token{Name: "ci"})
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

// originOf runs mcpgate in the working folder until the test ends, and returns where it serves.
func originOf(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "mcpgate", args...)
	output, err := cmd.StdoutPipe()
	cmd.Stderr = cmd.Stdout
	if err = errors.Join(err, os.WriteFile("mcpgate.yaml", []byte("listen: 127.0.0.1:0\nstate_dir: state"), 0o600), cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // The context has killed it.
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if origin := regexp.MustCompile(`https?://127\.0\.0\.1:\d+`).FindString(lines.Text()); origin != "" {
			return origin
		}
	}
	t.Fatalf("%s ended without serving", args)
	return ""
}

func TestBothConsolesNeedAnOperator(t *testing.T) {
	t.Chdir(t.TempDir())
	served, alone := originOf(t, "serve"), originOf(t, "console", "--port", "0")
	want := func(status int, password string) {
		t.Helper()
		for _, page := range []string{served + "/", served + "/calls", served + "/metrics", alone + "/", alone + "/calls", alone + "/rates"} {
			request, _ := http.NewRequest(http.MethodGet, page, nil)
			if password != "" {
				request.SetBasicAuth("", password)
			}
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			response.Body.Close()
			asks := strings.HasPrefix(response.Header.Get("WWW-Authenticate"), "Basic ")
			if response.StatusCode != status || asks != (status == http.StatusUnauthorized) {
				t.Errorf("%s: got %s, want %d; asks for a password: %v", page, response.Status, status, asks)
			}
		}
	}
	create := func(args ...string) string {
		token, err := exec.Command("mcpgate", append([]string{"token", "create"}, args...)...).Output()
		if err != nil {
			t.Fatal(err)
		}
		return strings.TrimSpace(string(token))
	}
	want(http.StatusOK, "")
	want(http.StatusUnauthorized, create("caller"))
	want(http.StatusUnauthorized, "")
	want(http.StatusOK, create("admin", "--operator"))
}

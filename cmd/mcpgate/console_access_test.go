package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/internal/auth/authtest"
)

// A visitor reads the console as a browser does, with a token for its password.
type visitor struct {
	client        *http.Client
	origin, token string
}

func (v visitor) get(t *testing.T, path string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, v.origin+path, nil)
	if err != nil {
		t.Fatal(err)
	}
	if v.token != "" {
		request.SetBasicAuth("", v.token)
	}
	response, err := v.client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("%d %s", response.StatusCode, strings.Join(strings.Fields(string(body)), " "))
}

// follow opens the link of a page that has a text.
func (v visitor) follow(t *testing.T, page, text string) string {
	t.Helper()
	link := regexp.MustCompile(`href="([^"]*)">` + regexp.QuoteMeta(text)).FindStringSubmatch(page)
	if link == nil {
		t.Fatalf("there is no link %q in %s", text, page)
	}
	return v.get(t, html.UnescapeString(link[1]))
}

func (v visitor) waitFor(t *testing.T, path, text string) {
	t.Helper()
	waitUntil(t, path+" shows "+text, func() bool { return strings.Contains(v.get(t, path), text) })
}

func TestTheConsoleOnPostgreSQL(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	token := strings.TrimSpace(c.run(t, "token", "create", "admin", "--operator"))
	first := c.client(c.replicas[0].url, "alice")
	first.send(t, "tools/call", `"name":"bank__pay","arguments":{"to":"bob"}`)
	first.send(t, "tools/call", `"name":"bank__pay","arguments":{"to":"frozen"}`)
	id := rejectionID(t, first.send(t, "tools/call", `"name":"bank__pay","arguments":{"account":"bob"}`))

	v := visitor{http.DefaultClient, strings.TrimSuffix(c.replicas[1].url, "/mcp"), token}
	v.waitFor(t, "/calls?tool=PAY&caller=ali", ">3 calls<")
	v.waitFor(t, "/", "1 tool ")
	wantMatch(t, v.get(t, "/calls?after="+id), "200 …No calls match…")
	wantMatch(t, v.get(t, "/calls?before="+id), "200 …2 to 3 of 3 calls…Newer calls…")
	failures := v.follow(t, v.follow(t, v.get(t, "/rates"), "by tool →"), "1 of 3 calls")
	wantMatch(t, failures, "200 …>1 call<…"+id+"…")
	call := v.get(t, "/find?id=rejection+"+id+")")
	wantMatch(t, v.follow(t, call, "See the tool"), "200 …bank__pay…additionalProperties…")

	// A third replica cannot reach the bank, since it is given a server that answers 404.
	gone := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(gone.Close)
	c.bank = &bank{url: gone.URL}
	c.serve(t)
	v.waitFor(t, "/", "It is down for 1 of 3 gateways.")
}

func TestTheConsoleBehindOIDCOverTLS(t *testing.T) {
	t.Chdir(t.TempDir())
	trusted, issuer := x509.NewCertPool(), authtest.NewIssuer(t)
	issueCertificate(t, 1, trusted)
	writeOwnConfig(t, fmt.Sprintf("tls_cert: cert.pem\ntls_key: key.pem\noidc: {issuer: %q, audience: %q, operator_group: platform}", issuer.URL, authtest.Audience))
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}}}
	defer client.CloseIdleConnections()
	origins := []string{originOf(t, "serve", "--config", "own.yaml"), originOf(t, "console", "--port", "0", "--config", "own.yaml")}
	wantMatch(t, origins[0], "https://…")

	operators := []string{"platform"}
	for token, want := range map[string]string{
		"": "401 …",
		issuer.Sign(authtest.Claims{"groups": operators, "exp": 1}):       "401 …",
		issuer.Sign(authtest.Claims{"groups": operators, "aud": "other"}): "401 …",
		issuer.Sign(authtest.Claims{"groups": []string{"staff"}}):         "401 …not an operator's…", // so that the browser asks again
		issuer.Sign(authtest.Claims{"groups": operators}):                 "200 …",
	} {
		for _, origin := range origins {
			for _, path := range []string{"/", "/calls", "/rates", "/static/console.css"} {
				wantMatch(t, visitor{client, origin, token}.get(t, path), want)
			}
		}
	}
	// The search redirects, and must stay on TLS.
	operator := visitor{client, origins[0], issuer.Sign(authtest.Claims{"groups": operators})}
	wantMatch(t, operator.get(t, "/find?id=abcdef"), "404 …There is no such call…")
}

func TestTheConsoleShowsAToolThatIsNotApproved(t *testing.T) {
	t.Chdir(t.TempDir())
	writeOwnConfig(t, "require_lock: true\nupstreams: {bank: {url: "+newBank(t).url+"}}")
	v := visitor{client: http.DefaultClient, origin: originOf(t, "serve", "--config", "own.yaml")}
	v.waitFor(t, "/", "1 withheld")
	upstream := regexp.MustCompile(`/upstreams/\w+`).FindString(v.get(t, "/"))
	wantMatch(t, v.follow(t, v.get(t, upstream), "bank__pay"), "200 …It has not been approved…")
}

func writeOwnConfig(t *testing.T, settings string) {
	t.Helper()
	if err := os.WriteFile("own.yaml", []byte("listen: 127.0.0.1:0\nstate_dir: state\n"+settings), 0o600); err != nil {
		t.Fatal(err)
	}
}

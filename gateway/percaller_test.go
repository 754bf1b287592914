package gateway

import (
	"database/sql"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/internal/auth"
	"github.com/mcpgate/mcpgate/internal/auth/authtest"
	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/internal/redact"
	"github.com/mcpgate/mcpgate/internal/tasktest"
	"github.com/mcpgate/mcpgate/upstreams"
)

var ways = []string{"header", "exchange", "login"}

func upstreamNamed(cfg *Config, name string) *Upstream {
	return &cfg.Upstreams[slices.IndexFunc(cfg.Upstreams, func(u Upstream) bool { return u.Name == name })]
}

func (m *team) until(what string, n int) {
	m.t.Helper()
	for deadline := time.Now().Add(time.Minute); m.server.count(what) < n; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			m.t.Fatalf("the server saw %s %d times, want %d", what, m.server.count(what), n)
		}
	}
}

func (m *team) wantCount(what string, want int) {
	m.t.Helper()
	if got := m.server.count(what); got != want {
		m.t.Errorf("the server saw %s %d times, want %d", what, got, want)
	}
}

func TestCallersShareNothing(t *testing.T) {
	m := newTeam(t, nil)
	people := []*person{m.withJWT("alice"), m.withJWT("bob")}
	for _, p := range people {
		p.signIn()
	}
	for range 2 {
		for _, p := range people {
			for _, way := range ways {
				wantMatch(t, p.call(way, "Replica", "0", "Idempotency-Key", "1"), "…I am "+p.name+".…")
			}
			wantMatch(t, p.send(statelessRequest("resources/list", "", ""), "Replica", "0"), `…"resources":[{"uri":"inbox://`+p.name+`","name":"inbox"}]…`)
			uri := "inbox://" + p.name
			wantMatch(t, p.send(statelessRequest("resources/read", uri, `"uri":"`+uri+`",`), "Replica", "0"), "…mail for "+p.name+"…")
		}
	}
	m.wantCount("tools/call", 6)
	m.wantCount("initialize", 6)
	m.wantCount("token-exchange", 2)

	// Nor do two credentials of one caller.
	wantMatch(t, people[0].call("header", "Replica", "0", "Idempotency-Key", "1", "X-Tickets-Token", m.server.key("robot")), "…I am robot.…")
}

func TestACallWithoutACredentialIsNotSent(t *testing.T) {
	m := newTeam(t, nil)
	alice, outsider := m.withTokens("alice")[0], m.withJWT("outsider")
	for _, test := range [][2]string{
		{alice.call("header", "X-Tickets-Token", ""), "has no X-Tickets-Token header"},
		{alice.call("header", "X-Tickets-Token", alice.credential), "never passed on"},
		{outsider.call("header", "X-Tickets-Token", "Bearer "+outsider.credential), "never passed on"},
		{alice.call("header", "X-Tickets-Token", strings.Repeat("k", 20_000)), "at most 16 KiB"},
		{alice.call("header", "X-Tickets-Token", "mistyped"), "refuses the caller's credential (HTTP 401)"},
		{alice.call("exchange"), "came without one"},
		{outsider.call("exchange"), "invalid_grant not [redacted]"},
		{alice.call("login"), "has not signed in"},
	} {
		wantMatch(t, test[0], "…Not executed: …"+test[1]+`…"reason":"no_credential"…`)
	}
	for _, way := range ways {
		wantMatch(t, <-callAsync(t, m.replicas[0], Caller{Name: "alice"}, way+"__whoami", "{}"), "…Not executed…credential-missing…")
	}
	wantMatch(t, alice.send(statelessRequest("resources/list", "", ""), "X-Tickets-Token", ""), `…"resources":[]…`)
	m.wantCount("initialize", 0)
	m.wantNoSecrets(alice.credential, outsider.credential)
}

func TestNoCredentialIsLoggedOrRecorded(t *testing.T) {
	m := newTeam(t, nil)
	alice := m.withJWT("alice")
	alice.signIn()
	for _, way := range ways {
		wantMatch(t, alice.send(whoamiRequest(way, "echo in HTTP")), "…bad [redacted]…")
		wantMatch(t, alice.send(whoamiRequest(way, "echo in JSON-RPC")), `…"code":1…`)
		wantMatch(t, alice.send(whoamiRequest(way, "use "+alice.key)), "…I am alice.…")
		for range 2 { // The second is the stored answer.
			wantMatch(t, alice.send(whoamiRequest(way, "echo in JSON-RPC"), "Idempotency-Key", "1"), `…"code":1…bad [redacted]…`)
			wantMatch(t, alice.send(whoamiRequest(way, "echo in a result"), "Idempotency-Key", "2"), `…"good \"[redacted]\""…9007199254740993…`)
		}
	}
	m.wantNoSecrets(alice.credential)
}

func TestTheCallersNameInAHeader(t *testing.T) {
	m := newTeam(t, func(cfg *Config) {
		upstreamNamed(cfg, "header").PerCaller.Headers["X-Caller"] = "/${caller:name}/$${caller:name}"
	})
	wantMatch(t, m.withJWT("alice").call("header", "X-Caller", "bob"), "…I am alice/alice/${caller:name}.…")
	wantMatch(t, m.withJWT("alice ").call("header"), "…Not executed…a space at one end…")
}

func TestMistakesInPerCaller(t *testing.T) {
	for value, want := range map[string]string{
		"${header:authorization}": "would pass on the caller's Authorization",
		"${header:X:-shared}":     "with no default",
		"${caller:token}":         "write ${header:NAME} or ${caller:name}",
		"${header:X":              "write ${header:NAME}",
	} {
		_, err := New(Config{Upstreams: []Upstream{{Config: upstreams.Config{Name: "up"}, PerCaller: &PerCaller{Headers: map[string]string{"A": value}}}}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", value, err, want)
		}
	}
	m := newTeam(t, func(cfg *Config) { cfg.Ledger.LoginKey = "short" })
	untilLogged(t, m.logs[0], "set MCPGATE_LOGIN_KEY", 1)
	wantMatch(t, m.withJWT("alice").call("login"), "…could not be started…")
	wantMatch(t, m.withJWT("alice").call("header"), "…I am alice.…")
}

func TestAServerThatListsOnlyToCallersIsServedFromItsPin(t *testing.T) {
	var pins []byte
	m := newTeam(t, func(cfg *Config) {
		var err error
		pins, err = os.ReadFile(cfg.LockFile)
		if err := errors.Join(err, os.Remove(cfg.LockFile)); err != nil {
			t.Fatal(err)
		}
	})
	wantListed(t, m.replicas[0])
	untilLogged(t, m.logs[0], "mcpgate approve", len(ways))

	m.check(os.WriteFile(m.cfg.LockFile, pins, 0o600))
	until(t, m.replicas[0], "the pins are served", func(c *catalog.Catalog) bool { return len(c.InPhase(catalog.Live)) == len(ways) })
	wantMatch(t, m.withJWT("alice").call("header", "Replica", "0"), "…I am alice.…")

	// Each caller's own session is held to the pin.
	m.server.with(func() { m.server.tool = toolWith("whoami", "changed") })
	wantMatch(t, m.withJWT("bob").call("header", "Replica", "0"), "…is withheld…")
	m.wantCount("tools/call", 1)

	m.check(lock.Update(m.cfg.LockFile, func(file lock.File) error {
		file["header"] = lock.Pin{Tools: []lock.Item{{Name: "whoami", Definition: []byte(toolWith("whoami", "changed"))}}}
		return nil
	}))
	until(t, m.replicas[0], "the new pin is served", func(c *catalog.Catalog) bool {
		tools := c.Upstream("header").Tools
		return len(tools) == 1 && !tools[0].Withheld && strings.Contains(string(tools[0].Fields.JSON()), "changed")
	})
}

func TestCallersSessionsAreBoundedAndClosed(t *testing.T) {
	m := newTeam(t, func(cfg *Config) {
		upstreamNamed(cfg, "header").PerCaller.MaxSessions = 2
		upstreamNamed(cfg, "exchange").PerCaller.IdleTimeout = time.Millisecond
	})
	a, b, c := m.withJWT("a"), m.withJWT("b"), m.withJWT("c")
	for _, p := range []*person{a, b, a, c, a} {
		wantMatch(t, p.call("header", "Replica", "0"), "…I am "+p.name+".…")
	}
	m.wantCount("initialize", 3)
	m.until("DELETE", 1)
	wantMatch(t, a.call("exchange"), "…I am a.…")
	m.until("DELETE", 2)
}

func TestTokenExchange(t *testing.T) {
	m := newTeam(t, nil)
	alice := m.withJWT("alice")
	for range 3 {
		alice.credential = m.server.jwt("alice")
		wantMatch(t, alice.call("exchange", "Replica", "0"), "…I am alice.…")
	}
	m.wantCount("token-exchange", 1)
	m.server.with(func() {
		wantMatch(t, m.server.asked.Encode(), "client_id=gateway&…&resource=…mcp&scope=read&subject_token=eyJ…&subject_token_type=…access_token")
		clear(m.server.access)
	})
	wantMatch(t, alice.call("exchange", "Replica", "0"), "…I am alice.…")
	m.wantCount("initialize", 1)

	// A JWT with other rights is another credential.
	alice.credential = m.server.jwts.Sign(authtest.Claims{"iss": m.server.URL, "scope": "less"})
	wantMatch(t, alice.call("exchange", "Replica", "0"), "…I am alice.…")
	m.wantCount("token-exchange", 3)

	m.server.with(func() { m.server.outage = true })
	for _, name := range []string{"bob", "carol"} {
		wantMatch(t, m.withJWT(name).call("exchange", "Replica", "0"), "…HTTP 503…safe to call it again…")
	}
	m.wantCount("token-exchange", 4) // It asked to be left alone.
}

func TestALinkWorksOnceAndOnlyForItsCaller(t *testing.T) {
	m := newTeam(t, nil)
	for _, pair := range [][]*person{m.withTokens("alice", "bob"), {m.withJWT("carol"), m.withJWT("dave")}} {
		owner, other := pair[0], pair[1]
		link := m.linkIn(owner.call("login"))
		wantMatch(t, other.follow(link), "403 …made for someone else…")
		// Nor can a page of the owner's have the other's browser send the owner's token.
		wantMatch(t, other.browse(link, url.Values{"token": {owner.credential}}, "Sec-Fetch-Site", "cross-site"), "403 …did not come from…")
		wantMatch(t, m.withJWT("no cookie").browse(link, url.Values{"token": {owner.credential}}), "403 …did not come from…")

		// Nor can the owner get as far as the authorization server, and pass that address on.
		var address string
		owner.browser.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
			if address = next.URL.String(); next.URL.Query().Get("resource") == m.server.URL+"/mcp" {
				return http.ErrUseLastResponse
			}
			return nil
		}
		owner.follow(link)
		owner.browser.CheckRedirect = nil
		wantMatch(t, other.browse(address, nil), "403 …not begun in this browser…")
		wantMatch(t, owner.call("login"), "…has not signed in…")

		wantMatch(t, owner.browse(address, nil), "200 …Signed in…")
		wantMatch(t, owner.browse(address, nil), "403 …or is over…")
		wantMatch(t, owner.follow(link), "410 …has been used…")
		wantMatch(t, owner.call("login"), "…I am "+owner.name+".…")
		wantMatch(t, other.call("login"), "…has not signed in…")
	}
	m.wantCount("register", 2) // once as the upstream's client, and once as the issuer's
}

func TestALinkExpires(t *testing.T) {
	m := newTeam(t, nil)
	alice := m.withJWT("alice")
	link := m.linkIn(alice.call("login"))
	db, err := sql.Open("sqlite", m.ledger().Name()+"?_pragma=busy_timeout(60000)")
	m.check(err)
	defer db.Close()
	for _, want := range []string{"200 …", "410 …has expired…"} {
		_, err = db.ExecContext(t.Context(), "UPDATE notes SET expires = expires - $1", (6 * time.Minute).Microseconds())
		m.check(err)
		wantMatch(t, alice.browse(link, nil), want)
	}
}

func TestSigningInByElicitation(t *testing.T) {
	m := newTeam(t, nil)
	alice := m.withJWT("alice")
	request := func(action string) httpRequest {
		k := whoamiRequest("login", "")
		k.body = strings.Replace(k.body, `clientCapabilities":{}`, `clientCapabilities":{"elicitation":{"url":{}}}`, 1)
		if action != "" {
			k.body = strings.Replace(k.body, `"arguments"`, `"requestState":"mcpgate-login","inputResponses":{"mcpgate_login":{"action":"`+action+`"}},"arguments"`, 1)
		}
		return k
	}
	asked := alice.send(request(""))
	wantMatch(t, asked, `…"input_required"…"mcpgate_login":{"method":"elicitation/create","params":{"mode":"url"…"requestState":"mcpgate-login"…`)
	wantMatch(t, alice.send(request("decline")), "…Not executed…/login/login/…")

	answered := make(chan string)
	go func() { answered <- alice.send(request("accept")) }()
	alice.follow(m.linkIn(asked))
	wantMatch(t, <-answered, "…I am alice.…")
}

func TestLoginsEnd(t *testing.T) {
	m := newTeam(t, nil)
	people := append(m.withTokens("alice", "bob", "carol"), m.withJWT("dave"), m.withJWT("erin"))
	for _, p := range people {
		p.signIn()
		wantMatch(t, p.call("login"), "…I am "+p.name+".…")
	}
	wantMatch(t, people[0].send(httpRequest{method: "POST", path: "/logout/login"}), "200 …Signed out…")
	wantMatch(t, people[1].follow(m.url+"/logout/login"), "200 …Signed out…")
	wantMatch(t, people[3].follow(m.url+"/logout/login"), "200 …Signed out…")
	m.check(auth.Revoke(t.Context(), m.ledger(), "carol"))
	people[2] = m.withTokens("carol")[0]
	for _, p := range people[:4] {
		wantMatch(t, p.call("login"), "…has not signed in…")
	}
	wantMatch(t, people[4].call("login"), "…I am erin.…")

	// An operator's key that has changed opens no login, and deletes none.
	changed := m.cfg
	changed.Ledger.LoginKey += "new"
	for _, step := range []struct {
		cfg  Config
		want string
	}{{changed, "…can no longer be read…/login/login/…"}, {m.cfg, "…I am erin.…"}} {
		m.check(m.replicas[0].Reload(step.cfg))
		wantMatch(t, people[4].call("login", "Replica", "0"), step.want)
	}

	m.server.with(func() {
		clear(m.server.access)
		clear(m.server.grants)
	})
	wantMatch(t, people[4].call("login"), "…Not executed…/login/login/…")
	if left, err := m.ledger().Logins.List(t.Context()); len(left) > 0 || err != nil {
		t.Errorf("the ledger still has %v, %v", left, err)
	}
}

func TestSigningOutClosesTheSession(t *testing.T) {
	m := newTeam(t, nil)
	alice := m.withJWT("alice")
	alice.signIn()
	wantMatch(t, alice.call("login", "Replica", "0"), "…I am alice.…")
	wantMatch(t, alice.send(httpRequest{method: "POST", path: "/logout/login"}, "Replica", "1"), "200 …")
	m.until("DELETE", 1)
}

func TestALoginOutlastsAFailingAuthorizationServer(t *testing.T) {
	m := newTeam(t, nil)
	alice := m.withJWT("alice")
	alice.signIn()
	m.server.with(func() {
		clear(m.server.access)
		m.server.outage = true
	})
	for range 4 {
		wantMatch(t, alice.call("login"), "…cannot renew the caller's login…HTTP 503…safe to call it again…")
	}
	m.wantCount("refresh_token", 1) // Both replicas keep to its Retry-After.
}

func TestAStepUpKeepsACallersScopes(t *testing.T) {
	m := newTeam(t, nil)
	alice := m.withJWT("alice")
	alice.signIn()
	for _, scope := range []string{"write", "admin"} {
		alice.follow(m.linkIn(alice.send(whoamiRequest("login", scope))))
		wantMatch(t, alice.send(whoamiRequest("login", scope)), "…I am alice.…")
	}
	m.server.with(func() { wantMatch(t, m.server.asked.Get("scope"), "read write admin") })
}

func TestTheGatewaysClientIDMetadataDocument(t *testing.T) {
	const public = "https://gateway.example"
	m := newTeam(t, func(cfg *Config) { cfg.Auth.PublicURL = public + "/mcp" })
	m.server.with(func() { m.server.metadata = `"client_id_metadata_document_supported":true` })
	alice := m.withTokens("alice")[0]
	alice.browser.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	link := strings.Replace(m.linkIn(alice.call("login")), public, m.url, 1)
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, link, strings.NewReader("token="+alice.credential))
	request.Header = http.Header{"Cookie": {"__Host-mcpgate-login=mine"}, "Content-Type": {"application/x-www-form-urlencoded"}}
	response, err := alice.browser.Do(request)
	m.check(err)
	defer response.Body.Close()
	wantMatch(t, response.Header.Get("Location"), "…client_id="+url.QueryEscape(public+"/login/login/client.json")+"&…")
	wantMatch(t, alice.browse(m.url+"/login/login/client.json", nil),
		`200 {"client_id":"`+public+`/login/login/client.json","client_name":"mcpgate","redirect_uris":["`+public+`/login/login/callback"],"application_type":"web"…`)
}

// teamWithTasks has a server with tasks as its upstream "header".
func teamWithTasks(t *testing.T, in era, tweaks ...func(*PerCaller)) (*team, *tasktest.Server) {
	jobs := &tasktest.Server{Stateless: in == statelessEra}
	listener := httptest.NewServer(jobs)
	t.Cleanup(listener.Close)
	listed, err := upstreams.List(t.Context(), upstreams.Config{URL: listener.URL}, nil)
	m := newTeam(t, func(cfg *Config) {
		header := upstreamNamed(cfg, "header")
		header.URL, header.PerCaller.Headers["X-Tenant"] = listener.URL, "${header:X-Tenant}"
		for _, tweak := range tweaks {
			tweak(header.PerCaller)
		}
		err = errors.Join(err, lock.Update(cfg.LockFile, func(file lock.File) error {
			file["header"] = lock.NewPin(listed.Tools, listed.Prompts, "", redact.New())
			return nil
		}))
	})
	m.check(err)
	return m, jobs
}

// sendWithTasks sends a request with the extension to the first replica, and returns the body of the answer.
func (p *person) sendWithTasks(method, name, params string, header ...string) string {
	k := statelessRequest(method, name, params)
	k.body = strings.Replace(k.body, `clientCapabilities":{}`, `clientCapabilities":`+withTasks, 1)
	return strings.TrimPrefix(p.send(k, slices.Concat([]string{"Replica", "0", "X-Tenant", "acme-corp"}, header)...), "200 ")
}

// startTask calls a tool, and returns a function that gets its task.
func (p *person) startTask(tool, arguments string, header ...string) (get func(header ...string) string) {
	id := valueAt(p.sendWithTasks("tools/call", tool, `"name":"`+tool+`","arguments":`+arguments+",", header...), "result", "taskId")
	return func(more ...string) string {
		return p.sendWithTasks("tasks/get", strings.Trim(id, `"`), `"taskId":`+id+",", slices.Concat(header, more)...)
	}
}

func TestNoCredentialIsStoredWithATasksQuestion(t *testing.T) {
	const tenant = "3f2b8c1e-7a45-4d09-9c1b-5e6f7a8b9c0d"
	for name, test := range map[string]struct {
		headers          map[string]string
		value, wantShown string
	}{
		"named like one":     {map[string]string{"X-Api-Key": "${header:X-Own}"}, "open-sesame", "[redacted]"},
		"the only header":    {map[string]string{"X-Tickets": "${header:X-Own}"}, tenant, "[redacted]"},
		"only a tenant":      {map[string]string{"X-Org": "${header:X-Own}"}, "staging", "staging"},
		"written like one":   {map[string]string{"X-Api-Key": "${header:X-Tickets-Token}", "X-Sig": "${header:X-Own}"}, "Sig c2lnbmF0/XJlMTIzNDU2", "[redacted]"},
		"a tenant beside it": {map[string]string{"X-Api-Key": "${header:X-Tickets-Token}", "X-Org": "${header:X-Own}"}, tenant, tenant},
	} {
		t.Run(name, func(t *testing.T) {
			for _, in := range []era{handshakeEra, statelessEra} {
				m, _ := teamWithTasks(t, in, func(p *PerCaller) { p.Headers = test.headers })
				alice := m.withJWT("alice")
				get := alice.startTask("header__confirm_delete", `{"filename":"`+test.value+`"}`, "X-Own", test.value)
				eventuallyTrue(t, "the task asks", func() bool { return strings.Contains(get(), "inputRequests") })
				wantMatch(t, get(), `…"Go on? `+test.wantShown+`"…`)
				if test.wantShown != test.value {
					wantMatch(t, alice.call("exchange"), "…I am alice.…")
					m.wantNoSecrets(test.value)
				}
			}
		})
	}
}

func TestAResultThatIsNotStoredIsNotRedacted(t *testing.T) {
	for _, in := range []era{handshakeEra, statelessEra} {
		m, _ := teamWithTasks(t, in)
		alice := m.withJWT("alice")
		call := statelessRequest("tools/call", "header__count", `"name":"header__count","arguments":{"n":1,"note":"`+alice.key+`"},`)
		wantMatch(t, alice.send(call, "X-Tenant", "acme-corp"), `…"note":"`+alice.key+`"…`)
		wantMatch(t, alice.send(call, "X-Tenant", "acme-corp", "Idempotency-Key", "1"), `…"note":"[redacted]"…`)
	}
}

func TestAnEvictedSessionIsDeletedWhenItsTaskEnds(t *testing.T) {
	m, jobs := teamWithTasks(t, handshakeEra, func(p *PerCaller) { p.MaxSessions = 1 })
	get, bob := m.withJWT("alice").startTask("header__count", `{"n":7,"seconds":3600}`), m.withJWT("bob")
	eventuallyTrue(t, "bob takes alice's place", func() bool {
		return strings.Contains(bob.sendWithTasks("tools/call", "header__greet", `"name":"header__greet",`), "Hello")
	})
	jobs.Finish()
	eventuallyTrue(t, "the task has its result", func() bool { return strings.Contains(get(), `{"n":7,`) })
	eventuallyTrue(t, "one session is open", func() bool { return jobs.Sessions() == 1 })
}

func TestAReplayThatBecomesATaskBelongsToItsCredential(t *testing.T) {
	m, _ := teamWithTasks(t, handshakeEra)
	alice := m.withJWT("alice")
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, m.url+"/mcp", strings.NewReader(
		`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"c","version":"1"}}}`))
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}, "Authorization": {"Bearer " + alice.credential}, "Replica": {"0"}}
	response, err := m.web.Do(request)
	m.check(err)
	defer response.Body.Close()
	send := func(method, params string, header ...string) string {
		k := httpRequest{method: "POST", path: "/mcp", body: `{"jsonrpc":"2.0","id":2,"method":"` + method + `","params":{` + params + `}}`}
		return alice.send(k, append(header, "Replica", "0", "X-Tenant", "acme-corp", "Mcp-Session-Id", response.Header.Get("Mcp-Session-Id"))...)
	}
	const call = `"name":"header__slow_compute","arguments":{},"_meta":{` + keyOfTask + `}`
	wantMatch(t, send("tools/call", call), `…"Done"…`)
	wantMatch(t, send("tools/call", call+`,"task":{}`), `…"taskId"…`)
	wantMatch(t, send("tasks/list", ""), `…"taskId"…`)
	wantMatch(t, send("tasks/list", "", "X-Tickets-Token", "another"), `…"tasks":[]…`)
}

func TestATaskBelongsToTheCredentialThatMadeIt(t *testing.T) {
	for _, in := range []era{handshakeEra, statelessEra} {
		m, jobs := teamWithTasks(t, in)
		alice := m.withJWT("alice")
		get := alice.startTask("header__count", `{"n":9007199254740993,"seconds":3600,"note":"`+alice.key+` of acme-corp"}`)
		until(t, m.replicas[0], "the server is known", func(c *catalog.Catalog) bool { return c.Upstream("header").Listing.Revision != "" })
		wantMatch(t, get("X-Tickets-Token", "another"), "…you have no task…")
		jobs.Finish()
		eventuallyTrue(t, "the task has its result", func() bool { return strings.Contains(get(), "9007199254740993") })
		wantMatch(t, get("X-Tickets-Token", "another"), "…you have no task…")
		wantMatch(t, get(), `…"[redacted] of acme-corp"…`) // The server echoed both headers.
	}
}

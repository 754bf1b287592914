package gateway

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/mcpgate/mcpgate/internal/auth"
	"github.com/mcpgate/mcpgate/internal/auth/authtest"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

var whoami = toolWith("whoami", "x")

// An accountServer is an MCP server that knows its users, their authorization
// server, and the gateway's OIDC issuer. It fails the test if a session or a
// cookie comes with another person's token, or a refresh token is used twice.
type accountServer struct {
	*httptest.Server
	t    *testing.T
	jwts *authtest.Issuer

	mu       sync.Mutex
	lifetime int // of an access token, in seconds
	maxUses  int // of an access token; zero for any number
	outage   bool
	metadata string // more members
	tool     string
	access   map[string]*accessToken
	grants   map[string]url.Values // by code or refresh token
	sessions map[string]string     // whose each is
	secrets  []string
	counts   map[string]int // by grant type, MCP method or HTTP method
	asked    url.Values     // the last request for authorization or a token exchange
}

type accessToken struct {
	user, scope string
	expires     time.Time
	uses        int
}

func newAccountServer(t *testing.T) *accountServer {
	s := &accountServer{
		t: t, jwts: authtest.NewIssuer(t), lifetime: 3600, tool: whoami,
		access: map[string]*accessToken{}, grants: map[string]url.Values{}, sessions: map[string]string{}, counts: map[string]int{},
	}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s
}

func (s *accountServer) with(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *accountServer) count(what string) (n int) {
	s.with(func() { n = s.counts[what] })
	return n
}

// key returns an API key that never expires.
func (s *accountServer) key(user string) string {
	key := "key-" + rand.Text()
	s.with(func() { s.access[key], s.secrets = &accessToken{user: user}, append(s.secrets, key) })
	return key
}

func (s *accountServer) jwt(user string) string {
	return s.jwts.Sign(authtest.Claims{"iss": s.URL, "sub": user, "jti": rand.Text()})
}

func (s *accountServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	switch r.URL.Path {
	case "/.well-known/oauth-protected-resource/mcp":
		fmt.Fprintf(w, `{"resource":"%s/mcp","authorization_servers":[%[1]q],"scopes_supported":["read"]}`, s.URL)
	case "/.well-known/openid-configuration":
		registration := fmt.Sprintf(`"registration_endpoint":"%s/register"`, s.URL)
		fmt.Fprintf(w, `{"issuer":%q,"authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token","jwks_uri":"%s/keys",%s}`,
			s.URL, s.jwts.URL, cmp.Or(s.metadata, registration))
	case "/register":
		s.counts["register"]++
		fmt.Fprint(w, `{"client_id":"registered"}`)
	case "/authorize":
		code := rand.Text()
		s.asked = r.URL.Query()
		s.asked.Set("user", r.UserAgent())
		s.grants[code] = s.asked
		http.Redirect(w, r, s.asked.Get("redirect_uri")+"?"+url.Values{"code": {code}, "state": s.asked["state"]}.Encode(), http.StatusFound)
	case "/token":
		form, _ := url.ParseQuery(string(body))
		s.token(w, form)
	case "/mcp":
		s.mcp(w, r, body)
	default:
		http.NotFound(w, r)
	}
}

func (s *accountServer) token(w http.ResponseWriter, form url.Values) {
	kind := strings.TrimPrefix(form.Get("grant_type"), "urn:ietf:params:oauth:grant-type:")
	s.counts[kind]++
	if s.outage {
		w.Header().Set("Retry-After", "600")
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	secret := form.Get("code") + form.Get("refresh_token")
	grant, known := s.grants[secret]
	switch {
	case kind == "token-exchange":
		payload, _ := base64.RawURLEncoding.DecodeString(strings.Split(form.Get("subject_token"), ".")[1])
		s.asked, grant = form, url.Values{"user": {strings.Trim(valueAt(string(payload), "sub"), `"`)}, "resource": form["resource"]}
	case known && grant == nil:
		s.t.Errorf("a %s was used twice", kind)
	case kind == "authorization_code" && oauth2.S256ChallengeFromVerifier(form.Get("code_verifier")) != grant.Get("code_challenge"):
		grant = nil
	}
	if grant == nil || grant.Get("user") == "outsider" {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"error":"invalid_grant","error_description":"not %s"}`, secret+form.Get("subject_token"))
		return
	}
	access, refresh := rand.Text(), rand.Text()
	if grant.Get("resource") != s.URL+"/mcp" {
		access = s.jwt(grant.Get("user"))
	} else {
		s.access[access] = &accessToken{user: grant.Get("user"), scope: grant.Get("scope"), expires: time.Now().Add(time.Duration(s.lifetime) * time.Second)}
	}
	s.grants[secret], s.grants[refresh], s.secrets = nil, grant, append(s.secrets, access, refresh)
	fmt.Fprintf(w, `{"access_token":%q,"refresh_token":%q,"expires_in":%d}`, access, refresh, s.lifetime)
}

func (s *accountServer) mcp(w http.ResponseWriter, r *http.Request, body []byte) {
	bearer := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	token := s.access[bearer]
	if strings.Contains(fmt.Sprint(r.Header), "mcpgate_") || strings.Contains(fmt.Sprint(r.Header), "eyJ") {
		s.t.Errorf("a credential for the gateway was passed on: %v", r.Header)
	}
	if token == nil || !token.expires.IsZero() && (time.Now().After(token.expires) || s.maxUses > 0 && token.uses >= s.maxUses) {
		s.counts["401"]++
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	token.uses++
	session := r.Header.Get(wire.HeaderSession)
	if cookie, err := r.Cookie("user"); session != "" && s.sessions[session] != token.user || err == nil && cookie.Value != token.user {
		s.t.Errorf("the token of %s came in the session of %q, with the cookie %v", token.user, s.sessions[session], cookie)
	}
	http.SetCookie(w, &http.Cookie{Name: "user", Value: token.user})
	m, _ := wire.Parse(body)
	s.counts[cmp.Or(m.Method, r.Method)]++
	answer := func(format string, args ...any) {
		fmt.Fprint(w, mcptest.Response(string(body), fmt.Sprintf(format, args...)))
	}
	switch x := valueAt(string(m.Params), "arguments", "x"); {
	case r.Method != http.MethodPost:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case m.ID == nil:
		w.WriteHeader(http.StatusAccepted)
	case m.Method == "initialize":
		session = rand.Text()
		s.sessions[session] = token.user
		w.Header().Set(wire.HeaderSession, session)
		answer(`{"protocolVersion":"2025-11-25","capabilities":{"tools":{},"resources":{}}}`)
	case m.Method == "tools/list":
		answer(`{"tools":[%s]}`, s.tool)
	case m.Method == "resources/list":
		answer(`{"resources":[{"uri":"inbox://%s","name":"inbox"}]}`, token.user)
	case m.Method == "resources/read":
		answer(`{"contents":[{"uri":%s,"text":"mail for %s"}]}`, valueAt(string(m.Params), "uri"), token.user)
	case m.Method != "tools/call":
		fmt.Fprint(w, refusalOf(string(body), wire.CodeMethodNotFound))
	case x == `"write"` && !strings.Contains(token.scope, "write"), x == `"admin"` && !strings.Contains(token.scope, "admin"):
		w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope=`+x)
		w.WriteHeader(http.StatusForbidden)
	case x == `"echo in HTTP"`:
		http.Error(w, "bad "+bearer, http.StatusBadRequest)
	case x == `"echo in a result"`:
		answer(`{"content":[{"type":"text","text":"good \"%s\""}],"structuredContent":{"n":9007199254740993}}`, bearer)
	case x == `"echo in JSON-RPC"`:
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":1,"message":"bad %s"}}`, m.ID, bearer)
	default:
		answer(`{"content":[{"type":"text","text":"I am %s%s."}]}`, token.user, r.Header.Get("X-Caller"))
	}
}

// A team is two replicas that take turns behind one address, with an upstream
// for each way in which callers act as themselves: header, exchange and login.
type team struct {
	t        *testing.T
	server   *accountServer
	cfg      Config
	replicas [2]*Gateway
	logs     [2]*mcptest.Log
	url      string
	web      *http.Client
}

func newTeam(t *testing.T, tweak func(*Config)) *team {
	s := newAccountServer(t)
	front := httptest.NewUnstartedServer(nil)
	m := &team{t: t, server: s, url: "http://" + front.Listener.Addr().String(), web: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}}
	m.cfg = Config{
		Profile: seal.Exact, StateDir: t.TempDir(), LockFile: t.TempDir() + "/mcpgate.lock", ListWait: time.Minute,
		Ledger: LedgerConfig{LoginKey: rand.Text() + rand.Text(), RecordArguments: RecordAll},
		Auth:   Auth{PublicURL: m.url + "/mcp", OIDC: &OIDC{Issuer: s.URL, Audience: authtest.Audience}},
	}
	for name, p := range map[string]*PerCaller{
		"header":   {Headers: map[string]string{"Authorization": "Bearer ${header:x-tickets-token}"}},
		"exchange": {Grant: "token_exchange", ClientID: "gateway"},
		"login":    {Grant: "authorization_code"},
	} {
		m.cfg.Upstreams = append(m.cfg.Upstreams, Upstream{Config: upstreams.Config{Name: name, URL: s.URL + "/mcp"}, PerCaller: p})
		m.check(lock.Update(m.cfg.LockFile, func(file lock.File) error {
			file[name] = lock.Pin{Tools: []lock.Item{{Name: "whoami", Definition: json.RawMessage(whoami)}}}
			return nil
		}))
	}
	if tweak != nil {
		tweak(&m.cfg)
	}
	var handlers [2]http.Handler
	for i := range m.replicas {
		m.replicas[i], m.logs[i] = start(t, m.cfg)
		handlers[i] = m.replicas[i].Handler()
	}
	var turn atomic.Uint32
	front.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		replica, err := strconv.Atoi(r.Header.Get("Replica"))
		if err != nil {
			replica = int(turn.Add(1) % 2)
		}
		handlers[replica].ServeHTTP(w, r)
	})
	front.Start()
	t.Cleanup(front.Close)
	t.Cleanup(m.web.CloseIdleConnections)
	return m
}

func (m *team) check(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *team) ledger() *ledger.Ledger { return m.replicas[0].audit.Ledger }

// A person has a credential for the gateway, a key for the upstream, and a
// browser, whose User-Agent says who is signed in at the authorization server.
type person struct {
	*team
	name, credential, key string
	browser               *http.Client
}

func (m *team) withJWT(name string) *person {
	jar, _ := cookiejar.New(nil)
	return &person{m, name, m.server.jwt(name), m.server.key(name), &http.Client{Jar: jar, Transport: m.web.Transport}}
}

func (m *team) withTokens(names ...string) []*person {
	people := make([]*person, len(names))
	var creating sync.WaitGroup
	for i, name := range names {
		people[i] = m.withJWT(name)
		creating.Go(func() {
			var err error
			if people[i].credential, err = auth.Create(m.t.Context(), m.ledger(), ledger.Token{Name: name}); err != nil {
				m.t.Error(err)
			}
		})
	}
	creating.Wait()
	return people
}

// send makes a request to the gateway. header is a list of names and values, and an empty value removes one.
func (p *person) send(k httpRequest, header ...string) string {
	request, _ := http.NewRequestWithContext(p.t.Context(), k.method, p.url+k.path, strings.NewReader(k.body))
	usual := []string{"Content-Type", "application/json", "Accept", "application/json", "Authorization", "Bearer " + p.credential, "X-Tickets-Token", p.key}
	for pair := range slices.Chunk(slices.Concat(usual, k.header, header), 2) {
		if request.Header.Set(pair[0], pair[1]); pair[1] == "" {
			request.Header.Del(pair[0])
		}
	}
	return statusAndBody(p.web.Do(request))
}

func whoamiRequest(upstream, x string) httpRequest {
	return statelessRequest("tools/call", upstream+"__whoami", fmt.Sprintf(`"name":"%s__whoami","arguments":{"x":%q},`, upstream, x))
}

func (p *person) call(upstream string, header ...string) string {
	return p.send(whoamiRequest(upstream, ""), header...)
}

// browse opens a page, or sends its form, and follows redirects to the end.
func (p *person) browse(address string, form url.Values, header ...string) string {
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	request, _ := http.NewRequestWithContext(p.t.Context(), method, address, strings.NewReader(form.Encode()))
	for pair := range slices.Chunk(append([]string{"Content-Type", "application/x-www-form-urlencoded", "User-Agent", p.name}, header...), 2) {
		request.Header.Set(pair[0], pair[1])
	}
	return statusAndBody(p.browser.Do(request))
}

// follow opens a link, proves who the person is, and returns the last page.
func (p *person) follow(link string) string {
	p.browse(link, nil)
	if strings.HasPrefix(p.credential, "mcpgate_") {
		return p.browse(link, url.Values{"token": {p.credential}})
	}
	return p.browse(link, url.Values{"issuer": {"yes"}})
}

var linkPattern = regexp.MustCompile(`https?://[\w.:]+/login/login/\w+`)

func (m *team) linkIn(text string) string {
	m.t.Helper()
	link := linkPattern.FindString(text)
	if link == "" {
		m.t.Fatalf("there is no link in %s", text)
	}
	return link
}

func (p *person) signIn() {
	p.t.Helper()
	wantMatch(p.t, p.follow(p.linkIn(p.call("login"))), "…Signed in to login…")
}

// wantNoSecrets looks through the logs and the ledger's files.
func (m *team) wantNoSecrets(more ...string) {
	m.t.Helper()
	all := []byte(m.logs[0].String() + m.logs[1].String())
	for _, g := range m.replicas {
		g.audit.Ledger.Calls.Flush()
	}
	files, _ := filepath.Glob(m.cfg.StateDir + "/ledger.db*")
	for _, file := range files {
		data, err := os.ReadFile(file)
		m.check(err)
		all = append(all, data...)
	}
	kept := string(all)
	if len(files) == 0 || !strings.Contains(kept, "whoami") {
		m.t.Fatal("the ledger has no calls")
	}
	m.server.with(func() { more = append(more, m.server.secrets...) })
	for _, secret := range more {
		if before, _, found := strings.Cut(kept, secret); found {
			m.t.Errorf("a secret is logged or stored, after %q", before[max(0, len(before)-100):])
		}
	}
}

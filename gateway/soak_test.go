package gateway

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

var soakCalls = flag.Int("soak", 3200, "how many calls TestSoak makes")

const (
	soakClients = 64
	// A soaked server fails at each so-manieth call, after running it and before
	// answering. Counting calls, not time, makes a slow machine see as many faults.
	soakLifetime = 500
	soakJournal  = "MCPGATE_TEST_JOURNAL"
)

// soakAnswer plays a server that echoes, and notes each call that it runs.
func soakAnswer(request string, journal io.Writer) (response string, ran bool) {
	switch valueAt(request, "method") {
	case `"initialize"`:
		return mcptest.Response(request, `{"protocolVersion":"2025-11-25"}`), false
	case `"server/discover"`:
		return mcptest.Response(request, `{"supportedVersions":["2026-07-28"]}`), false
	case `"tools/list"`:
		return mcptest.Response(request, `{"tools":[`+toolWith("t", "x")+`]}`), false
	case `"tools/call"`:
		x := valueAt(request, "params", "arguments", "x")
		fmt.Fprintln(journal, strings.Trim(x, `"`))
		return mcptest.Response(request, `{"echo":`+x+`}`), true
	}
	return "", false
}

// soakChild is all that the test binary does when the soak starts it as an upstream.
func soakChild(path string) {
	journal, err := os.OpenFile(path, os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		os.Exit(1)
	}
	for lines, left := bufio.NewScanner(os.Stdin), soakLifetime; lines.Scan(); {
		response, ran := soakAnswer(lines.Text(), journal)
		if ran {
			left--
		}
		if left == 0 {
			self, _ := os.FindProcess(os.Getpid())
			_ = self.Kill()
			break
		}
		fmt.Println(response)
	}
	os.Exit(0)
}

// soakHandler fails by dropping the connection and forgetting the session.
func soakHandler(journal io.Writer) http.Handler {
	var session, calls atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if valueAt(string(body), "method") == `"initialize"` {
			w.Header().Set(wire.HeaderSession, fmt.Sprint(session.Load()))
		} else if r.Header.Get(wire.HeaderSession) != fmt.Sprint(session.Load()) || r.Method != http.MethodPost {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		response, ran := soakAnswer(string(body), journal)
		if ran && calls.Add(1)%soakLifetime == 0 {
			session.Add(1)
			panic(http.ErrAbortHandler)
		}
		fmt.Fprint(w, response)
	})
}

// soakClient returns a function that makes a call, and returns the response.
func soakClient(t *testing.T, web *http.Client, url string, in era) func(id int64, tool string) string {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}, wire.HeaderRevision: {string(in)}}
	post := func(body string) (*http.Response, error) {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
		request.Header = header.Clone()
		return web.Do(request)
	}
	meta := ""
	if in == statelessEra {
		meta = fmt.Sprintf(`,"_meta":{%q:%q,%q:{}}`, wire.MetaRevision, in, wire.MetaCapabilities)
	} else if response, err := post(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`); err == nil {
		response.Body.Close()
		header.Set(wire.HeaderSession, response.Header.Get(wire.HeaderSession))
	}
	header.Set(wire.HeaderMethod, wire.MethodCallTool)
	return func(id int64, tool string) string {
		header.Set(wire.HeaderName, tool)
		// All calls have the same JSON-RPC id, which must tell nothing apart.
		return statusAndBody(post(fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":{"x":"%d"}%s}}`, tool, id, meta)))
	}
}

func TestSoak(t *testing.T) {
	if path := os.Getenv(soakJournal); path != "" {
		soakChild(path)
	}
	journal, err := os.OpenFile(filepath.Join(t.TempDir(), "journal"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer journal.Close()
	site := httptest.NewServer(soakHandler(journal))
	defer site.Close()
	self, _ := os.Executable()
	state, coverage := t.TempDir(), t.TempDir()
	// Each reload restarts one of the children, and leaves the other running.
	config := func(reloads int64) Config {
		child := func(name string, in era, generation int64) Upstream {
			env := map[string]string{soakJournal: journal.Name(), "GENERATION": fmt.Sprint(generation), "GORACE": "atexit_sleep_ms=0", "GOCOVERDIR": coverage}
			return Upstream{Config: upstreams.Config{Name: name, Command: self, Args: []string{"-test.run=^TestSoak$"}, Env: env, Revision: string(in)}}
		}
		return Config{Profile: seal.Exact, StateDir: state, Upstreams: []Upstream{
			child("old", handshakeEra, reloads/2), child("new", statelessEra, (reloads+1)/2), {Config: upstreams.Config{Name: "web", URL: site.URL}},
		}}
	}
	g, err := New(config(0))
	if err != nil {
		t.Fatal(err)
	}
	handler := httptest.NewServer(g.Handler())
	defer handler.Close()
	defer g.Close()
	web := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: soakClients}, Timeout: 2 * time.Minute}
	defer web.CloseIdleConnections()

	total, reloadEvery := int64(*soakCalls), int64(4*soakLifetime)
	answers := make([]string, total)
	var next atomic.Int64
	var clients sync.WaitGroup
	for i := range soakClients {
		clients.Go(func() {
			call := soakClient(t, web, handler.URL+"/mcp", []era{handshakeEra, statelessEra}[i%2])
			for id := next.Add(1) - 1; id < total; id = next.Add(1) - 1 {
				if id%reloadEvery == reloadEvery-1 {
					if err := g.Reload(config(1 + id/reloadEvery)); err != nil {
						t.Error(err)
					}
				}
				answers[id] = call(id, []string{"old__t", "new__t", "web__t"}[id%3])
			}
		})
	}
	clients.Wait()

	tally := checkSoak(t, answers, journal.Name())
	t.Logf("%d calls and %d reloads: %v", total, total/reloadEvery, tally)
	if tally[ledger.Unknown] == 0 || tally[ledger.OK] < int(total)/2 {
		t.Errorf("the soak proves little: %v", tally)
	}
	g.audit.Ledger.Calls.Flush()
	records, err := g.audit.Ledger.Calls.List(t.Context(), ledger.Filter{}, int(total)+1)
	for _, record := range records {
		tally[record.Outcome]--
	}
	for outcome, missing := range tally {
		if missing != 0 {
			t.Errorf("the ledger is short of %d calls that ended as %s (%v)", missing, outcome, err)
		}
	}
}

// checkSoak holds each answer to what the upstreams really did.
func checkSoak(t *testing.T, answers []string, journal string) map[ledger.Outcome]int {
	text, err := os.ReadFile(journal)
	if err != nil {
		t.Fatal(err)
	}
	runs := map[string]int{}
	for id := range strings.FieldsSeq(string(text)) {
		runs[id]++
	}
	failure := regexp.MustCompile(`^200 \{"jsonrpc":"2.0","id":1,"result":.*"outcome":"(unknown|not_sent)"`)
	tally, wrong := map[ledger.Outcome]int{}, 0
	for id, answer := range answers {
		var outcome ledger.Outcome
		var allowed []int
		if strings.HasPrefix(answer, fmt.Sprintf(`200 {"jsonrpc":"2.0","id":1,"result":{"echo":"%d"`, id)) {
			outcome, allowed = ledger.OK, []int{1}
		} else if match := failure.FindStringSubmatch(answer); match != nil && match[1] == "unknown" {
			outcome, allowed = ledger.Unknown, []int{0, 1}
		} else if match != nil {
			outcome, allowed = ledger.NotSent, []int{0}
		}
		tally[outcome]++
		if ran := runs[fmt.Sprint(id)]; !slices.Contains(allowed, ran) || strings.Count(answer, `"jsonrpc"`) != 1 {
			t.Errorf("call %d ran %d times, and got %s", id, ran, answer)
			if wrong++; wrong == 10 {
				t.FailNow()
			}
		}
	}
	return tally
}

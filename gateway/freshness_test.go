package gateway

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/internal/mcptest"
)

// An expiringServer is stateless, and changes its tools without saying so.
type expiringServer struct {
	ttlMs   int
	changed atomic.Bool
	lists   atomic.Int32
}

func (s *expiringServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	result := `{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`
	switch r.Header.Get("Mcp-Method") {
	case "tools/list":
		s.lists.Add(1)
		tools := toolWith("t", "changed_false")
		if s.changed.Load() {
			tools = toolWith("t", "changed_true") + "," + toolWith("u", "x")
		}
		result = fmt.Sprintf(`{"tools":[%s],"ttlMs":%d}`, tools, s.ttlMs)
	case "tools/call":
		result = `{}`
	}
	fmt.Fprint(w, mcptest.Response(string(body), result))
}

func TestStatelessUpstreamIsListedAgainOnceStale(t *testing.T) {
	for _, ttlMs := range []int{0, 1, 3_600_000} {
		for _, use := range []string{"list", "call"} {
			t.Run(fmt.Sprint(use, ttlMs), func(t *testing.T) {
				t.Parallel()
				server := &expiringServer{ttlMs: ttlMs}
				site := httptest.NewServer(server)
				t.Cleanup(site.Close)
				r := newHarness(t, atURL(site.URL), "up")
				wantListed(t, r.Gateway, "up__t")
				server.changed.Store(true)
				noticed := func() bool {
					if use == "call" {
						<-callAsync(t, r.Gateway, Caller{}, "up__t", `{}`)
						return strings.Contains(string(r.registry.Current().Entries[0].Tool.Fields.JSON()), "changed_true")
					}
					tools, _ := r.ListTools(t.Context(), Caller{})
					text, _ := json.Marshal(tools)
					return strings.Contains(string(text), "changed_true")
				}
				if ttlMs > 1 {
					if noticed() || server.lists.Load() != 1 {
						t.Errorf("a fresh list was read %d times", server.lists.Load())
					}
					return
				}
				for deadline := time.Now().Add(20 * time.Second); !noticed(); <-time.After(50 * time.Millisecond) {
					if time.Now().After(deadline) {
						t.Fatal("the change was never noticed")
					}
				}
			})
		}
	}
}

func TestStaleListIsReadAgainBeforeACallIsRejected(t *testing.T) {
	const ttl = 200 * time.Millisecond
	for name, arguments := range map[string]string{"up__t": `{"changed_true":"a"}`, "up__u": `{"x":"a"}`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := &expiringServer{ttlMs: int(ttl.Milliseconds())}
			site := httptest.NewServer(server)
			t.Cleanup(site.Close)
			r := newHarness(t, atURL(site.URL), "up")
			wantListed(t, r.Gateway, "up__t")
			server.changed.Store(true)
			<-time.After(ttl) // Only the clock makes a list stale, and the first call must pass.
			wantMatch(t, <-callAsync(t, r.Gateway, Caller{}, name, arguments), `{}`)
		})
	}
}

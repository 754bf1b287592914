package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/dlclark/regexp2/v2"

	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/upstreams"
)

func TestAPatternThatRunsOutIsTheGatewaysFailure(t *testing.T) {
	t.Cleanup(regexp2.StopTimeoutClock) // Its goroutine would outlive the tests.
	const schema = `{"type":"object","properties":{"v":{"type":"string","pattern":"^(?=a)(a|aa)+$"}}}`
	costly := `{"v":"` + strings.Repeat("a", 100) + `!"}`
	command := mcptest.NewStdioServer(t)
	upstream, dir := stdioUpstream("up", command), t.TempDir()
	upstream.RejectBadOutput = true
	g, _ := start(t, Config{ListWait: time.Minute, StateDir: dir, Upstreams: []Upstream{upstream}})
	server := command.Accept()
	server.Handshake()
	server.List(`{"name":"match","inputSchema":` + schema + `,"outputSchema":` + schema + `}`)

	reply := <-callAsync(t, g, Caller{}, "up__match", costly)
	wantMatch(t, reply, `…mcpgate could not finish checking the arguments…"mcpgate/failure":{…"outcome":"not_sent"}…`)
	records, err := g.audit.Ledger.Calls.List(t.Context(), ledger.Filter{}, 2)
	if err != nil || len(records) != 1 || records[0].Outcome != ledger.NotSent || records[0].Refused() {
		t.Errorf("the ledger has %+v, %v", records, err)
	}

	call := callAsync(t, g, Caller{}, "up__match", `{"v":"a"}`)
	server.Answer(server.Expect(`…"arguments":{"v":"a"}…`), `{"content":[],"structuredContent":`+costly+`}`)
	wantMatch(t, <-call, `…The tool ran, but its result is withheld, since mcpgate could not check it…`)

	tallies, err := g.audit.Ledger.Calls.Tallies(t.Context(), ledger.Filter{}, func(r ledger.Route) string { return r.Tool })
	if err != nil || len(tallies) != 1 || tallies[0].Calls != 1 || tallies[0].Rejected != 0 {
		t.Errorf("only the second call was checked, and the rates have %+v, %v", tallies, err)
	}
}

func TestALargeCallWaitsItsTurnWhileASmallOnePasses(t *testing.T) {
	g, server := startWithPolicy(t, Config{}, []policy.Rule{{Effect: policy.Allow}})
	wantForwarded(t, g, server, Caller{}, "erase", `{"path":"a"}`)
	large := Call{Name: "up__erase", Arguments: json.RawMessage(`{"path":"` + strings.Repeat("a", 100<<10) + `"}`)}
	whileFull := func() error {
		wantForwarded(t, g, server, Caller{}, "erase", `{"path":"b"}`)
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		_, err := g.CheckCall(ctx, Caller{}, large)
		return err
	}
	err := budget.LimitMemory(t.Context(), 4<<20, func() error { return budget.LimitMemory(t.Context(), 4<<20, whileFull) })
	if !errors.Is(err, upstreams.ErrNotSent) || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("with no room, a large call gave %v", err)
	}
	if _, err := g.CheckCall(t.Context(), Caller{}, large); err != nil {
		t.Errorf("with room, it gave %v", err)
	}
}

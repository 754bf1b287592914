package gateway

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/internal/endpoint"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/tasktest"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

const (
	withTasks   = `{"elicitation":{},"extensions":{"io.modelcontextprotocol/tasks":{}}}`
	endlessTask = `"name":"count","arguments":{"n":9007199254740993,"seconds":3600}`
	keyOfTask   = `"mcpgate/idempotency-key":"k"`
)

// taskGateway returns a gateway in front of a server with tasks.
func taskGateway(t *testing.T, in era) (*harness, *tasktest.Server) {
	server := &tasktest.Server{Stateless: in == statelessEra}
	listener := httptest.NewServer(server)
	t.Cleanup(listener.Close)
	first := &harness{t: t, cfg: Config{Profile: seal.Exact, StateDir: t.TempDir(), ListWait: time.Minute, Upstreams: []Upstream{
		{Config: upstreams.Config{Name: "jobs", URL: listener.URL}, Prefix: new(""), RejectBadOutput: true},
	}}}
	return first.replica(), server
}

// replica starts another gateway with the same configuration and ledger.
func (r *harness) replica() *harness {
	other := *r
	other.Gateway, other.log = start(r.t, r.cfg)
	return &other
}

// A taskClient takes tasks in the form of its era, and accepts whatever it is asked.
type taskClient struct {
	*stdioClient
	t      *testing.T
	lastID int
	heard  []string // the notifications and requests that it got
}

func (r *harness) taskClient(in era, capabilities string) *taskClient {
	return &taskClient{stdioClient: r.client(in, capabilities), t: r.t}
}

func (c *taskClient) request(method, params string, meta ...string) string {
	c.t.Helper()
	c.lastID++
	c.ask(c.lastID, method, params, meta...)
	for {
		line := c.Expect("…")
		if valueAt(line, "method") == "" {
			return line
		}
		c.heard = append(c.heard, line)
		if valueAt(line, "id") != "" {
			c.Answer(line, `{"action":"accept"}`)
		}
	}
}

// create returns the id of the call's task, as params.
func (c *taskClient) create(call string, meta ...string) string {
	c.t.Helper()
	if c.era == statelessEra {
		created := c.request("tools/call", call, meta...)
		wantMatch(c.t, created, `…"status":"working"…"ttlMs":…"resultType":"task"…`)
		return `"taskId":` + valueAt(created, "result", "taskId")
	}
	created := c.request("tools/call", call+`,"task":{"ttl":60000}`, meta...)
	wantMatch(c.t, created, `…"result":{"task":{…"status":"working"…"ttl":…`)
	return `"taskId":` + valueAt(created, "result", "task", "taskId")
}

func (c *taskClient) until(task, status string) (state string) {
	c.t.Helper()
	eventuallyTrue(c.t, task+" is "+status, func() bool {
		state = valueAt(c.request("tasks/get", task), "result")
		return valueAt(state, "status") == `"`+status+`"`
	})
	return state
}

// finish answers a task's requests, and returns the object that has its result or error.
func (c *taskClient) finish(task string) (end string) {
	c.t.Helper()
	if c.era != statelessEra {
		return c.request("tasks/result", task)
	}
	eventuallyTrue(c.t, task+" has ended", func() bool {
		end = valueAt(c.request("tasks/get", task), "result")
		if requests, _ := wire.ParseObject([]byte(valueAt(end, "inputRequests"))); len(requests) > 0 {
			wantMatch(c.t, c.request("tasks/update", task+`,"inputResponses":{"`+requests[0].Key+`":{"action":"accept"}}`), `…"result":{"resultType":"complete"}}`)
		}
		return valueAt(end, "result")+valueAt(end, "error") != ""
	})
	return end
}

func eventuallyTrue(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never came true that %s", what)
		}
	}
}

func wantStatuses(t *testing.T, server *tasktest.Server, want ...string) {
	t.Helper()
	eventuallyTrue(t, fmt.Sprint("the server's tasks are ", want), func() bool { return slices.Equal(server.Statuses(), want) })
}

func TestTaskRunsAndIsRecordedOnceWithItsOutcome(t *testing.T) {
	inEveryPairing(t, func(t *testing.T, client, upstream era) {
		g, server := taskGateway(t, upstream)
		c := g.taskClient(client, withTasks)
		wantMatch(t, c.hello, map[era]string{handshakeEra: `…"tasks":{"list":{},"cancel":{}…`, statelessEra: `…"extensions":{…"io.modelcontextprotocol/tasks":{}…`}[client])
		task := c.create(endlessTask)
		wantMatch(t, c.until(task, "working"), `…"statusMessage":"It is working"…`)
		g.wantLedger()
		if client == handshakeEra {
			wantMatch(t, c.request("tasks/list", ""), `…"tasks":[{`+task+`,…`)
			wantMatch(t, c.request("tasks/list", `"cursor":"x"`), `…-32602…`)
			wantMatch(t, c.request("tools/list", ""), `…"name":"count"…"taskSupport":"optional"…"name":"failing_job"…`)
		}

		server.Finish()
		end := c.finish(task)
		wantMatch(t, end, `…"structuredContent":{…"n":9007199254740993…`)
		if related := strings.Contains(end, `related-task":{`+task); related != (client == handshakeEra) || strings.Contains(end, "upstream-task") {
			t.Errorf("the result names the wrong task: %s", end)
		}
		g.wantLedger(ledger.OK)
	})
}

func TestTaskThatGoesWrong(t *testing.T) {
	inEveryPairing(t, func(t *testing.T, client, upstream era) {
		g, _ := taskGateway(t, upstream)
		c := g.taskClient(client, withTasks)
		toolError := map[era]string{handshakeEra: "failed", statelessEra: "completed"}[client]
		for call, want := range map[string][2]string{
			`"name":"failing_job"`:        {toolError, `…"isError":true…`},
			`"name":"protocol_error_job"`: {"failed", `…"error":{"code":-32603,"message":"the job broke"}…`},
			`"name":"count"`:              {toolError, `…does not fit the tool's output schema…`},
		} {
			task := c.create(call)
			c.until(task, want[0])
			wantMatch(t, c.finish(task), want[1])
		}
		g.wantLedger(ledger.ToolError, ledger.UpstreamError, ledger.ToolError)
	})
}

func TestTaskWithAResultThatIsTooLargeEnds(t *testing.T) {
	for _, upstream := range []era{handshakeEra, statelessEra} {
		g, _ := taskGateway(t, upstream)
		g.Close()
		g.cfg.Upstreams[0].MaxResultBytes = 4000
		g = g.replica()
		c := g.taskClient(statelessEra, withTasks)
		wantMatch(t, c.finish(c.create(`"name":"count","arguments":{"n":1,"note":"`+strings.Repeat("x", 4000)+`"}`)), `…larger than the limit…`)
		g.wantLedger(ledger.Unknown)
	}
}

func TestTaskAsksForInput(t *testing.T) {
	inEveryPairing(t, func(t *testing.T, client, upstream era) {
		g, _ := taskGateway(t, upstream)
		c := g.taskClient(client, withTasks)
		task := c.create(`"name":"multi_input"`)
		state := c.until(task, "input_required")
		wantMatch(t, c.finish(task), `…"Done accept accept"…`)
		if client == handshakeEra {
			state = strings.Join(c.heard, "\n")
			wantMatch(t, state, `…"elicitation/create"…related-task":{`+task+`}…`)
		}
		if strings.Contains(state, `"taskId":"upstream-task`) {
			t.Errorf("the client was told the upstream's id: %s", state)
		}
	})
}

func TestTaskIsCancelled(t *testing.T) {
	inEveryPairing(t, func(t *testing.T, client, upstream era) {
		g, server := taskGateway(t, upstream)
		c := g.taskClient(client, withTasks)
		task := c.create(`"name":"confirm_delete"`)
		c.until(task, "input_required")
		wantMatch(t, c.request("tasks/cancel", task), `…"result":…`)
		wantMatch(t, c.request("tasks/get", task), `…"status":"cancelled"…`)
		wantMatch(t, c.request("tasks/cancel", task), map[era]string{handshakeEra: `…-32602…`, statelessEra: `…"result":…`}[client])
		wantStatuses(t, server, "cancelled")
		g.wantLedger(ledger.Unknown)
	})
}

func TestTaskAnnouncesItsStatus(t *testing.T) {
	inEveryPairing(t, func(t *testing.T, client, upstream era) {
		g, server := taskGateway(t, upstream)
		c := g.taskClient(client, withTasks)
		task := c.create(endlessTask)
		want := `…"notifications/tasks/status","params":{` + task + `,"status":"completed"…`
		if id := strings.TrimPrefix(task, `"taskId":`); client == statelessEra {
			c.ask(99, "subscriptions/listen", `"notifications":{"taskIds":[`+id+`,"other"]}`)
			c.next(t, `…acknowledged…"taskIds":[`+id+`]…`)
			c.next(t, `…"notifications/tasks"…"status":"working"…`)
			want = `…"notifications/tasks","params":{` + task + `,"status":"completed"…"structuredContent"…`
		}
		server.Finish()
		c.next(t, want)
	})
}

func TestTaskIsRunForAClientThatKnowsNone(t *testing.T) {
	inEveryPairing(t, func(t *testing.T, client, upstream era) {
		g, server := taskGateway(t, upstream)
		c := g.taskClient(client, `{"elicitation":{}}`)
		const progress = `"progressToken":"p"`
		answer := c.request("tools/call", `"name":"confirm_delete"`, progress)
		if client == statelessEra {
			answer = c.request("tools/call", `"name":"confirm_delete","inputResponses":{"input_1":{"action":"accept"}},"requestState":`+valueAt(answer, "result", "requestState"), progress)
		}
		wantMatch(t, answer, `…"result":{"content":[{"type":"text","text":"Done accept"}]…`)
		heard := strings.Join(c.heard, "\n")
		wantMatch(t, heard, `…"progress":0,"message":"It is input_required","progressToken":"p"…`)
		if strings.Contains(answer+heard, "taskId") {
			t.Errorf("the client was told of a task: %s\n%s", answer, heard)
		}
		wantMatch(t, c.request("tools/call", `"name":"count"`, progress), `…does not fit the tool's output schema…`)

		c.ask(99, "tools/call", endlessTask, progress)
		c.next(t, `…"notifications/progress"…`)
		c.Send(notification("cancelled", `{"requestId":99}`))
		wantStatuses(t, server, "completed", "completed", "cancelled")
		untilLogged(t, g.log, "call failed", 1)
	})
}

func TestTaskIsRunForAClientThatAsksForNoProgress(t *testing.T) {
	inEveryPairing(t, func(t *testing.T, client, upstream era) {
		g, server := taskGateway(t, upstream)
		want := `…"structuredContent":{"n":1}…`
		prefixed := *g
		prefixed.cfg.Upstreams = []Upstream{{Config: g.cfg.Upstreams[0].Config}}
		c := prefixed.replica().taskClient(client, "{}")
		wantMatch(t, c.request("tools/call", `"name":"jobs__slow_compute"`), `…"Done"…`)
		wantStatuses(t, server) // That tool can do without a task.
		for range 2 {
			wantMatch(t, c.request("tools/call", `"name":"jobs__count","arguments":{"n":1}`, keyOfTask), want)
		}
		wantStatuses(t, server, "completed")
		if client == statelessEra && upstream == statelessEra {
			want = `…"code":-32021…` // The conformance suite demands it.
		}
		wantMatch(t, g.taskClient(client, "{}").request("tools/call", `"name":"count","arguments":{"n":1}`), want)
	})
}

func TestTaskIsRunForACallFromGo(t *testing.T) {
	for _, upstream := range []era{handshakeEra, statelessEra} {
		g, server := taskGateway(t, upstream)
		wantMatch(t, <-callAsync(t, g.Gateway, Caller{}, "count", `{"n":1}`), `…"structuredContent":{"n":1}…`)
		g.wantLedger(ledger.OK)
		g.Close()
		if server.Sessions() != 0 {
			t.Error("a session with no running task was left open")
		}
	}
}

func TestTaskCallThatIsRefusedOrAnsweredAtOnce(t *testing.T) {
	g, server := taskGateway(t, statelessEra)
	c := g.taskClient(handshakeEra, withTasks)
	refused := c.create(`"name":"count","arguments":{"m":1}`)
	c.until(refused, "failed")
	wantMatch(t, c.finish(refused), `…Not executed…"mcpgate/rejection"…`)
	const greet = `"name":"greet","arguments":{"name":"you"}`
	greeted := c.create(greet, keyOfTask)
	wantMatch(t, c.create(greet, keyOfTask), greeted)
	wantMatch(t, c.finish(greeted), `…Hello, you!…`)
	wantStatuses(t, server)
	g.wantLedger(ledger.Rejected, ledger.OK, ledger.Replayed)
}

func TestTaskIsTheSameForARepeatedKey(t *testing.T) {
	inEveryPairing(t, func(t *testing.T, client, upstream era) {
		g, server := taskGateway(t, upstream)
		task := g.taskClient(client, withTasks).create(endlessTask, keyOfTask)
		for _, in := range []era{handshakeEra, statelessEra} {
			wantMatch(t, g.taskClient(in, withTasks).create(endlessTask, keyOfTask), task)
		}
		server.Finish()
		wantMatch(t, g.taskClient(client, "{}").request("tools/call", endlessTask, keyOfTask), `…"structuredContent"…"mcpgate/replay"…`)
		wantStatuses(t, server, "completed")
		g.wantLedger(ledger.OK, ledger.Replayed, ledger.Replayed, ledger.Replayed)
	})
}

func TestTaskSurvivesARestart(t *testing.T) {
	inEveryPairing(t, func(t *testing.T, client, upstream era) {
		g, server := taskGateway(t, upstream)
		c := g.taskClient(client, withTasks)
		task, misfit := c.create(endlessTask), c.create(`"name":"count","arguments":{"seconds":3600}`)
		g.Close()

		g = g.replica()
		g.wantLedger(ledger.Unknown, ledger.Unknown)
		c = g.taskClient(client, withTasks)
		c.until(task, "working")
		server.Finish()
		wantMatch(t, c.finish(task), `…"n":9007199254740993…`)
		wantMatch(t, c.finish(misfit), `…does not fit the tool's output schema…`)
		g.wantLedger(ledger.OK, ledger.ToolError)
	})
}

func TestTheLastTaskDeletesASessionThatWasLeftOpen(t *testing.T) {
	for name, leave := range map[string]func(*harness) *harness{
		"restart": func(g *harness) *harness {
			g.Close()
			return g.replica()
		},
		"reload": func(g *harness) *harness {
			defer g.registry.Current().Upstream("jobs").Backend.Close() // The reload would do so a moment later.
			g.cfg.Upstreams[0].Headers = map[string]string{"X-Region": "north"}
			if err := g.Reload(g.cfg); err != nil {
				t.Fatal(err)
			}
			return g
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, server := taskGateway(t, handshakeEra)
			c := g.taskClient(statelessEra, withTasks)
			first, endless := c.create(endlessTask), c.create(endlessTask)
			c = leave(g).taskClient(statelessEra, withTasks)
			eventuallyTrue(t, "there is a second session", func() bool { return server.Sessions() == 2 })
			c.request("tasks/cancel", first)
			c.until(first, "cancelled")
			c.until(endless, "working")
			server.Finish()
			wantMatch(t, c.finish(endless), `…"n":9007199254740993…`)
			eventuallyTrue(t, "the first session is deleted", func() bool { return server.Sessions() == 1 })
		})
	}
}

func TestTaskWorksOnAnyReplica(t *testing.T) {
	inEveryPairing(t, func(t *testing.T, client, upstream era) {
		g, server := taskGateway(t, upstream)
		first, second := g.taskClient(client, withTasks), g.replica().taskClient(client, withTasks)
		asking, endless := first.create(`"name":"confirm_delete"`), first.create(endlessTask)
		wantMatch(t, second.finish(asking), `…"Done accept"…`)
		wantMatch(t, second.request("tasks/cancel", endless), `…"result":…`)
		wantStatuses(t, server, "completed", "cancelled")
		g.wantLedger(ledger.OK, ledger.Unknown)
	})
}

// As if its process had been suspended for longer than its lease.
func TestTaskThatIsTakenOverKeepsOneRecord(t *testing.T) {
	g, server := taskGateway(t, handshakeEra)
	task := g.taskClient(statelessEra, withTasks).create(endlessTask)
	second := g.replica().taskClient(statelessEra, withTasks)
	key := ledger.TaskKey{Owner: `"" "" ""`, ID: strings.Trim(strings.TrimPrefix(task, `"taskId":`), `"`)}
	if err := g.audit.Ledger.Tasks.Update(t.Context(), key, func(body []byte) ([]byte, time.Time, error) {
		row, err := wire.ParseObject(body)
		return row.With("run", row.Object("run").Without("lease_until").Without("follower").JSON()).JSON(), time.Now().Add(time.Hour), err
	}); err != nil {
		t.Fatal(err)
	}
	second.until(task, "working")
	untilLogged(t, g.log, "has taken a task over", 1)
	g.Close() // It must leave the session open.
	server.Finish()
	wantMatch(t, second.finish(task), `…"n":9007199254740993…`)
	g.replica().wantLedger(ledger.OK)
}

func TestTaskBelongsToItsCaller(t *testing.T) {
	g, server := taskGateway(t, statelessEra)
	as := func(name, method, params string) string {
		body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{%s,"_meta":{%q:"2026-07-28",%q:%s}}}`, method, params, wire.MetaRevision, wire.MetaCapabilities, withTasks)
		request := httptest.NewRequestWithContext(asOwner(t.Context(), name), http.MethodPost, "http://127.0.0.1/mcp", strings.NewReader(body))
		fields, _ := wire.ParseObject([]byte("{" + params + "}"))
		wire.SetHeaders(request.Header, method, fields)
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Accept", "application/json")
		response := httptest.NewRecorder()
		g.Handler().ServeHTTP(response, request)
		return response.Body.String()
	}
	task := `"taskId":` + valueAt(as("alice", "tools/call", endlessTask), "result", "taskId")
	unknown := as("alice", "tasks/get", `"taskId":"none"`)
	wantMatch(t, unknown, `…-32602…`)
	for _, method := range []string{"tasks/get", "tasks/update", "tasks/cancel"} {
		wantMatch(t, as("bob", method, task+`,"inputResponses":{}`), unknown)
	}
	local := g.taskClient(handshakeEra, withTasks)
	wantMatch(t, local.request("tasks/result", task), `…-32602…`)
	wantMatch(t, local.request("tasks/list", ""), `…"tasks":[]…`)
	wantMatch(t, as("alice", "tasks/get", task), `…"status":"working"…`)
	wantStatuses(t, server, "working")

	// Callers with no identity do not learn each other's ids.
	local.create(endlessTask)
	wantMatch(t, g.taskClient(handshakeEra, withTasks).request("tasks/list", ""), `…"tasks":[]…`)
}

func asOwner(ctx context.Context, name string) context.Context {
	return endpoint.WithOwner(ctx, endpoint.Owner{ID: name})
}

func TestTaskListHasPages(t *testing.T) {
	g, _ := taskGateway(t, handshakeEra)
	c := g.taskClient(handshakeEra, withTasks)
	const made = 101
	for range made {
		c.create(`"name":"count","arguments":{"m":1}`)
	}
	first := valueAt(c.request("tasks/list", ""), "result")
	second := valueAt(c.request("tasks/list", `"cursor":`+valueAt(first, "nextCursor")), "result")
	if listed := strings.Count(first+second, `"taskId"`); listed != made || valueAt(second, "nextCursor") != "" {
		t.Errorf("listed %d of %d tasks, and then %s", listed, made, second)
	}
}

// On stdio, only a message's own words say whose it is.
func TestTaskMessagesOfASharedProcessReachOnlyTheirOwner(t *testing.T) {
	g := newHarness(t, nil, "a")
	tools := []string{toolWith("t", "x"), `{"name":"job","inputSchema":{"type":"object"},"execution":{"taskSupport":"required"}}`}
	server := g.server("a", handshakeEra, tools...)
	owner, other := g.client(handshakeEra, allInputs), g.client(handshakeEra, allInputs)
	const working = `{"taskId":"1","status":"working","ttl":null,"pollInterval":60000}`
	other.ask(1, "tools/call", `"name":"a__t"`)
	plain := server.Expect(`…"name":"t"…`)

	owner.ask(1, "tools/call", `"name":"a__job"`, `"progressToken":"mine"`)
	call := server.Expect(`…"name":"job"…"task":{}…`)
	server.Send(`{"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":{"message":"?","_meta":{"io.modelcontextprotocol/related-task":{"taskId":"1"}}}}`)
	server.Answer(call, `{"task":`+working+`}`)
	question := owner.Expect("…")
	for !strings.Contains(question, "elicitation") {
		question = owner.Expect("…")
	}
	server.Answer(server.Expect(`…"tasks/get"…`), working)
	owner.Answer(question, `{"action":"accept"}`)
	server.Expect(`{"jsonrpc":"2.0","id":"q","result":{"action":"accept"…`)
	server.Send(notification("progress", `{"progressToken":`+valueAt(call, "id")+`,"progress":7}`))
	for line := ""; !strings.Contains(line, `"progressToken":"mine","progress":7`); {
		line = owner.Expect(`…"notifications/progress"…`)
	}
	server.Send(notification("tasks/status", working))
	poll := server.Expect(`…"tasks/get"…`)
	server.Answer(plain, `{"content":[]}`)
	other.next(t, `…"id":1,"result":{"content":[]}}`)

	// The next process may use the id again, and is not asked about it.
	server.Answer(poll, strings.Replace(working, "60000", "50", 1))
	server.Send("!exit 1")
	server = g.server("a", handshakeEra, tools...)
	answer := ""
	for valueAt(answer, "result") == "" {
		answer = owner.Expect("…")
	}
	wantMatch(t, answer, `…the process that had the task has ended…may or may not have run…`)
	wantSilence(server)
}

func TestTasksAreNotOfferedWithoutAToolThatHasThem(t *testing.T) {
	inEveryPairing(t, func(t *testing.T, client, upstream era) {
		g := newHarness(t, nil, "a")
		server := g.server("a", upstream)
		c := g.client(client, withTasks)
		c.ask(1, "tasks/get", `"taskId":"x"`)
		c.next(t, `…-32601…`)
		c.ask(2, "tools/call", `"name":"a__t","task":{}`)
		call := server.Expect(`…"tools/call"…`)
		server.Answer(call, `{"content":[]}`)
		c.next(t, `…"result":{"content":[]…`)
		if strings.Contains(c.hello+call, "task") {
			t.Errorf("tasks were mentioned in %s or %s", c.hello, call)
		}
	})
}

func TestTaskThroughCallTool(t *testing.T) {
	inEveryPairing(t, func(t *testing.T, client, upstream era) {
		g, _ := taskGateway(t, upstream)
		g.Close()
		g.cfg.ToolSearch = ToolSearchOn
		g = g.replica()
		const call = `"name":"call_tool","arguments":{"name":"count","arguments":{"n":1}}`
		c := g.taskClient(client, withTasks)
		wantMatch(t, c.finish(c.create(call)), `…"structuredContent":{"n":1}…`)
		wantMatch(t, g.taskClient(client, "{}").request("tools/call", call, `"progressToken":"p"`), `…"structuredContent":{"n":1}…`)
		if client == handshakeEra {
			wantMatch(t, c.finish(c.create(strings.Replace(call, `"n":1`, `"m":1`, 1))), `…Not executed…`)
		}
	})
}

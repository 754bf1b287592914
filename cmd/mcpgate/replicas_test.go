package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	mcpclient "github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpgate/mcpgate/internal/mcptest"
)

func wantMatch(t *testing.T, got, pattern string) {
	t.Helper()
	if !mcptest.Match(pattern, got) {
		t.Errorf("\n got %s\nwant %s", got, pattern)
	}
}

func keyed(key, account string) string {
	return fmt.Sprintf(`"name":"bank__pay","arguments":{"to":%q},"_meta":{"mcpgate/idempotency-key":%q}`, account, key)
}

func rejectionID(t *testing.T, answer string) string {
	t.Helper()
	found := regexp.MustCompile(`"mcpgate/rejection":\{"id":"(\w+)"`).FindStringSubmatch(answer)
	if found == nil {
		t.Fatalf("no rejection in %s", answer)
	}
	return found[1]
}

// The steps share one cluster, which takes seconds to start, and so run in order.
func TestTwoReplicasOnPostgreSQL(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	first, second := c.client(c.replicas[0].url, "alice"), c.client(c.replicas[1].url, "alice")

	t.Run("they are one gateway in both eras", func(t *testing.T) {
		stateless := c.client(c.balancer, "alice")
		shook := stateless.handshake(t, "?profile=exact")
		for range 2 { // once on each replica
			wantMatch(t, shook.send(t, "tools/list", ""), `…"to":{"type":"string"}…"name":"bank__pay"…`)
		}
		for _, client := range []client{stateless, stateless, shook, shook} {
			wantMatch(t, client.send(t, "tools/call", `"name":"bank__pay","arguments":{"to":"era"}`), `200 …"text":"paid era"…`)
		}
		thief := shook
		thief.token = c.tokens["bob"]
		for range 2 {
			wantMatch(t, thief.send(t, "tools/list", ""), "404 …")
		}
	})

	t.Run("a stock client works through the balancer", func(t *testing.T) {
		for _, revision := range []string{"2025-06-18", "2026-07-28"} {
			stock, err := mcpclient.NewStreamableHttpClient(c.balancer, transport.WithHTTPHeaders(map[string]string{"Authorization": "Bearer " + c.tokens["alice"]}))
			if err != nil {
				t.Fatal(err)
			}
			defer stock.Close()
			agreed, err := stock.Initialize(t.Context(), mcp.InitializeRequest{Params: mcp.InitializeParams{ProtocolVersion: revision}})
			if err != nil || agreed.ProtocolVersion != revision {
				t.Fatalf("%s: got %+v, %v", revision, agreed, err)
			}
			for range 2 {
				_, err := stock.CallTool(t.Context(), mcp.CallToolRequest{Params: mcp.CallToolParams{Name: "bank__pay", Arguments: map[string]any{"to": revision}}})
				if err != nil {
					t.Error(revision, err)
				}
			}
			if calls := c.bank.calls(revision); calls != 2 {
				t.Errorf("%s: %d calls arrived", revision, calls)
			}
		}
	})

	t.Run("a hundred calls with one key reach the upstream once", func(t *testing.T) {
		client, release := c.client(c.balancer, "alice"), c.bank.hold(t, "crowd")
		before := c.balanced.Load()
		answers := make([]string, 100)
		var callers sync.WaitGroup
		for i := range answers {
			callers.Go(func() { answers[i] = client.send(t, "tools/call", keyed("one", "crowd")) })
		}
		waitUntil(t, "all calls are in flight", func() bool { return c.balanced.Load() == before+100 && c.bank.calls("crowd") > 0 })
		release()
		callers.Wait()
		for _, answer := range answers {
			wantMatch(t, answer, `200 …"text":"paid crowd"…`)
		}
		if calls, replays := c.bank.calls("crowd"), strings.Count(strings.Join(answers, ""), "mcpgate/replay"); calls != 1 || replays != 99 {
			t.Errorf("%d calls and %d replays", calls, replays)
		}
	})

	t.Run("one takes the confirmation that the other asked for", func(t *testing.T) {
		const call = `"name":"bank__pay","arguments":{"to":"abroad"}`
		state := regexp.MustCompile(`"requestState":"[^"]+"`).FindString(first.send(t, "tools/call", call))
		confirmed := call + `,"inputResponses":{"mcpgate_confirm":{"action":"accept","content":{"allow":true}}},` + state
		wantMatch(t, c.client(second.url, "bob").send(t, "tools/call", confirmed), "…input_required…")
		wantMatch(t, second.send(t, "tools/call", confirmed), "…paid abroad…")
		wantMatch(t, first.send(t, "tools/call", confirmed), "…input_required…")
		if calls := c.bank.calls("abroad"); calls != 1 {
			t.Errorf("%d calls were forwarded", calls)
		}
	})

	t.Run("why finds a rejection made on either", func(t *testing.T) {
		for _, client := range []client{first, second} {
			id := rejectionID(t, client.send(t, "tools/call", `"name":"bank__pay","arguments":{"too":"a"}`))
			wantMatch(t, c.run(t, "why", id), "…"+id+"…unknown key `too`…")
			id = rejectionID(t, client.send(t, "tools/call", `"name":"bank__pay","arguments":{"to":"frozen"}`))
			wantMatch(t, c.run(t, "why", id), "…no-frozen…")
		}
	})

	t.Run("with the database stopped, keyed calls are refused until it returns", func(t *testing.T) {
		c.database.Stop()
		for _, client := range []client{first, second} {
			if answer := client.send(t, "tools/call", keyed("outage", "outage")); !strings.HasPrefix(answer, "503 ") {
				wantMatch(t, answer, "…Not executed…ledger-unavailable…") // The token was checked a moment ago.
			}
		}
		if calls := c.bank.calls("outage"); calls != 0 {
			t.Errorf("%d calls were forwarded", calls)
		}
		c.database.Start()
		for _, client := range []client{first, second} {
			waitUntil(t, "the replica recovers", func() bool {
				return strings.Contains(client.send(t, "tools/call", keyed("outage", "outage")), "paid outage")
			})
			wantMatch(t, client.send(t, "tools/call", keyed("one", "crowd")), "…mcpgate/replay…paid crowd…")
		}
		if outage, crowd := c.bank.calls("outage"), c.bank.calls("crowd"); outage != 1 || crowd != 1 {
			t.Errorf("the two keys made %d and %d calls", outage, crowd)
		}
	})

	t.Run("a revoked token works on neither", func(t *testing.T) {
		c.run(t, "token", "revoke", "bob")
		for _, replica := range c.replicas {
			wantMatch(t, c.client(replica.url, "bob").send(t, "tools/list", ""), "401 …")
		}
	})

	t.Run("killing one loses no rejection, session or key", func(t *testing.T) {
		shook := first.handshake(t, "")
		defer c.bank.hold(t, "doomed")()
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()
		running.Go(func() { _, _, _ = first.post(ctx, "tools/call", keyed("doomed", "doomed")) }) // It gets no answer.
		waitUntil(t, "the call is in flight", func() bool { return c.bank.calls("doomed") == 1 })
		var ids []string
		for range 20 {
			ids = append(ids, rejectionID(t, first.send(t, "tools/call", `"name":"bank__pay","arguments":{"to":1}`)))
		}
		c.replicas[0].kill()

		stored := c.run(t, "calls", "--json")
		for _, id := range ids {
			wantMatch(t, stored, "…"+id+"…")
		}
		shook.url = second.url
		wantMatch(t, shook.send(t, "tools/call", keyed("doomed", "doomed")), `200 …"outcome":"unknown"…`)
		if calls := c.bank.calls("doomed"); calls != 1 {
			t.Errorf("%d calls were forwarded", calls)
		}
	})

	for _, replica := range c.replicas {
		if log := replica.log.String(); strings.Contains(log, c.database.Password) {
			t.Errorf("the database's password is in the log:\n%s", log)
		}
	}
}

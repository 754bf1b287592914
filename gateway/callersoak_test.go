package gateway

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/internal/pgtest"
)

var callerSoakCalls = flag.Int("caller-soak", 1000, "how many calls TestCallerSoak makes, with a caller for every 500")

// TestCallerSoak has callers use all three kinds of credential on two replicas, while
// tokens expire by time and by use. Each call must be answered as its own caller.
func TestCallerSoak(t *testing.T) {
	t.Run("sqlite", func(t *testing.T) { soakCallers(t, "") })
	t.Run("postgres", func(t *testing.T) { soakCallers(t, pgtest.New(t).URL()) })
}

func soakCallers(t *testing.T, database string) {
	const workers = 8
	m := newTeam(t, func(cfg *Config) { cfg.Ledger.URL, cfg.Ledger.RecordArguments = database, "" })
	m.server.with(func() { m.server.lifetime, m.server.maxUses = 20, 16 })
	names := make([]string, max(*callerSoakCalls/500, workers))
	for i := range names {
		names[i] = fmt.Sprint("user", i)
	}
	withToken := len(names) / 2
	people := m.withTokens(names[:withToken]...)
	for _, name := range names[withToken:] {
		people = append(people, m.withJWT(name))
	}
	for _, p := range people {
		p.signIn()
	}

	var sent, wrong, failed atomic.Int64
	call := func(p *person, way, replica string) {
		switch answer := p.call(way, "Replica", replica); {
		case strings.Contains(answer, "I am "+p.name+"."):
		case strings.Contains(answer, "I am "):
			wrong.Add(1)
		case failed.Add(1) < 10:
			t.Errorf("%s, by %s: %s", p.name, way, answer)
		}
	}
	began := time.Now()
	var working sync.WaitGroup
	for worker := range workers {
		working.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(worker)))
			for sent.Add(2) <= int64(*callerSoakCalls) {
				i := worker + workers*random.IntN((len(people)-worker+workers-1)/workers)
				p, way := people[i], ways[random.IntN(len(ways))]
				if i < withToken && way == "exchange" {
					way = "login"
				} else if i >= withToken && random.IntN(10) == 0 {
					p.credential = m.server.jwt(p.name)
				}
				// Both replicas at once, so that they race to refresh.
				var pair sync.WaitGroup
				pair.Go(func() { call(p, way, "0") })
				call(p, way, "1")
				pair.Wait()
			}
		})
	}
	working.Wait()

	refreshes, exchanges := m.server.count("refresh_token"), m.server.count("token-exchange")
	t.Logf("%d callers made %d calls in %v, in %d sessions, with %d refreshes and %d exchanges; %d were another's, and %d failed",
		len(people), m.server.count("tools/call"), time.Since(began).Round(time.Second), m.server.count("initialize"), refreshes, exchanges, wrong.Load(), failed.Load())
	m.wantCount("tools/call", *callerSoakCalls/2*2)
	if wrong.Load() > 0 || refreshes < len(people) || exchanges <= 2*(len(people)-withToken) {
		t.Error("a call was answered as another caller, or too few tokens expired")
	}
}

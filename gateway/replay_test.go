package gateway

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	withKey = `{"mcpgate/idempotency-key":"k"}`
	oneCent = `{"cents":1}`
)

func TestAKeyWithOtherArgumentsIsRejected(t *testing.T) {
	b := newBank(t, nil)
	g := b.gateway()
	wantMatch(t, pay(t, g, Caller{}, `{"cents":9007199254740993}`, withKey), "…receipt 1…")
	got := pay(t, g, Caller{}, `{"cents":9007199254740992}`, withKey)
	b.wantPaid(1)
	r := b.recorded("ok rejected")
	wantMatch(t, got, `…Not executed…Call `+r[0].ID+` had this key…"id":"`+r[1].ID+`","reason":"idempotency_conflict"…`)
	if strings.Contains(got, "receipt") || r[1].Digest == r[0].Digest || r[1].FirstDigest != r[0].Digest || r[1].FirstID != r[0].ID {
		t.Errorf("answered %s\nand recorded %+v", got, r)
	}
}

func TestASettledKeyIsReplayedAfterARestart(t *testing.T) {
	b := newBank(t, nil)
	g := b.gateway()
	pay(t, g, Caller{}, `{"cents":1,"toAccount":"a"}`, withKey)
	g.Close()
	g = b.gateway()
	// Restored, these are the same arguments.
	got := pay(t, g, Caller{Profile: "exact"}, `{ "toAccount": "\u0061", "cents": 1 }`, withKey)
	g.Close()
	wantMatch(t, got, `…receipt 1…"_meta":{"mcpgate/replay":{"id":"`+b.recorded("ok replayed")[0].ID+`"}}}`)
	b.wantPaid(1)
}

func TestAnUpstreamsErrorIsReplayedToo(t *testing.T) {
	const refusal, mark = `"error":{"code":4711,"message":"no funds"`, `"_meta":{"mcpgate/replay":{"id":"ID"}}`
	for data, replayed := range map[string]string{
		``:                               `,"data":{` + mark + `}`,
		`,"data":{"n":9007199254740993}`: `,"data":{"n":9007199254740993,` + mark + `}`,
		`,"data":[1]`:                    `,"data":[1]`,
	} {
		b := newBank(t, func(*http.Request, int32) string { return refusal + data + "}" })
		g := b.gateway()
		wantMatch(t, payOverHTTP(t, g, oneCent, "", "Idempotency-Key", "k"), "…"+refusal+data+"}…")
		again := payOverHTTP(t, g, oneCent, "", "Idempotency-Key", "k")
		g.Close()
		b.wantPaid(1)
		records := b.recorded("upstream_error replayed")
		wantMatch(t, again, "…"+refusal+strings.Replace(replayed, "ID", records[0].ID, 1)+"}…")
		for _, r := range records {
			wantMatch(t, r.Error, "the upstream answered with error 4711")
		}
	}
}

func TestACallThatTimedOutIsNeverSentAgain(t *testing.T) {
	b := newBank(t, func(r *http.Request, _ int32) string {
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	})
	b.cfg.Upstreams[0].Timeout = 200 * time.Millisecond
	g := b.gateway()
	// On a busy machine the time can run out before the call is sent, which leaves the key free.
	first := pay(t, g, Caller{}, oneCent, withKey)
	for tries := 0; tries < 50 && strings.Contains(first, `"not_sent"`); tries++ {
		first = pay(t, g, Caller{}, oneCent, withKey)
	}
	wantMatch(t, first, `…the upstream's timeout…"outcome":"unknown"…`)
	wantMatch(t, pay(t, g, Caller{}, oneCent, withKey), `…not sent again…"outcome":"unknown"…`)
	if paid := b.paid.Load(); paid > 1 {
		t.Errorf("the upstream got %d calls", paid)
	}
}

func TestOneOfAHundredDuplicatesIsSent(t *testing.T) {
	arrived, release := make(chan struct{}, 100), make(chan struct{})
	b := newBank(t, func(_ *http.Request, n int32) string {
		arrived <- struct{}{}
		<-release
		return receipt(n)
	})
	gateways := []*Gateway{b.gateway(), b.gateway()}
	var begun, ended sync.WaitGroup
	for i := range 100 {
		begun.Add(1)
		ended.Go(func() {
			begun.Done()
			wantMatch(t, pay(t, gateways[i%2], Caller{}, oneCent, withKey), "…receipt 1…")
		})
	}
	begun.Wait()
	<-arrived
	wantMatch(t, pay(t, gateways[0], Caller{}, `{"cents":2}`, withKey), "…idempotency_conflict…")
	close(release)
	ended.Wait()
	b.wantPaid(1)
	// Waiting for the first call is not the gateway's overhead.
	const once = "\nmcpgate_overhead_duration_seconds_count 1\n"
	if text := scrape(t, gateways[0]) + scrape(t, gateways[1]); strings.Count(text, "\nmcpgate_overhead_duration_seconds_count") != 1 || !strings.Contains(text, once) {
		t.Errorf("the duplicates were measured:\n%s", text)
	}
}

func TestACallThatWasCutOffIsNeverSentAgain(t *testing.T) {
	for _, how := range []string{"cancelled", "upstream died"} {
		t.Run(how, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			b := newBank(t, func(r *http.Request, _ int32) string {
				if how == "cancelled" {
					cancel()
					<-r.Context().Done()
				}
				panic(http.ErrAbortHandler)
			})
			first, _ := b.gateway().CallTool(ctx, Caller{}, Call{Name: "bank__pay", Arguments: []byte(oneCent), Meta: []byte(withKey)})
			wantMatch(t, string(first), `…"outcome":"unknown"…`)
			wantMatch(t, pay(t, b.gateway(), Caller{}, oneCent, withKey), `…outcome unknown…not sent again…"outcome":"unknown"…`)
			b.wantPaid(1)
			b.recorded("unknown unknown")
		})
	}
}

func TestACallThatDidNothingLeavesItsKeyFree(t *testing.T) {
	b := newBank(t, func(_ *http.Request, n int32) string {
		if n == 1 {
			return `"result":{"resultType":"input_required","requestState":"s"}`
		}
		return receipt(n)
	})
	g := b.gateway()
	wantListed(t, g, "bank__pay")
	wantMatch(t, pay(t, g, Caller{}, `{"cent":1}`, withKey), "…Not executed…")
	g.registry.Current().Upstreams[0].Backend.Close()
	wantMatch(t, pay(t, g, Caller{}, `{"cents":2}`, withKey), `…"outcome":"not_sent"…`)
	g = b.gateway()
	wantMatch(t, payOverHTTP(t, g, oneCent, "", "Idempotency-Key", "k"), `…input_required…`)
	wantMatch(t, pay(t, g, Caller{}, oneCent, withKey), "…receipt 2…")
	g.Close()
	b.recorded("rejected not_sent input_required ok")
}

func TestAnErrorThatAsksForURLElicitationLeavesTheKeyFree(t *testing.T) {
	b := newBank(t, func(_ *http.Request, n int32) string {
		if n == 1 {
			return `"error":{"code":-32042,"message":"sign in first","data":{"elicitations":[{"mode":"url","elicitationId":"e","url":"https://bank.example","message":"m"}]}}`
		}
		return receipt(n)
	})
	g := b.gateway()
	wantMatch(t, pay(t, g, Caller{}, oneCent, withKey), "…sign in first")
	wantMatch(t, pay(t, g, Caller{}, oneCent, withKey), "…receipt 2…")
}

func TestAStateThatNobodyGaveOutLeavesTheKeyFree(t *testing.T) {
	b := newBank(t, nil)
	g := b.gateway()
	wantMatch(t, payOverHTTP(t, g, oneCent+`,"requestState":"stale"`, "", "Idempotency-Key", "k"), "…-32602…")
	wantMatch(t, pay(t, g, Caller{}, oneCent, withKey), "…receipt 1…")
}

func TestACallThatHadTheKeyIsStoredBeforeItIsAnswered(t *testing.T) {
	b := newBank(t, nil)
	pay(t, b.gateway(), Caller{}, oneCent, withKey)
	b.recorded("ok")
}

// wantLastingKeys counts the keys that would outlast their gateway.
func wantLastingKeys(t *testing.T, g *Gateway, want int) {
	t.Helper()
	var got int
	db, err := sql.Open("sqlite", g.audit.Ledger.Name())
	if err == nil {
		defer db.Close()
		err = db.QueryRow("SELECT COUNT(*) FROM idempotency_keys WHERE expires > lease_until").Scan(&got)
	}
	if err != nil || got != want {
		t.Errorf("%d keys would last, %v; want %d", got, err, want)
	}
}

func TestAKeyIsTakenForGoodOnlyWhenItsCallIsSent(t *testing.T) {
	r := newHarness(t, func(u *Upstream) { u.MaxConcurrent = 1 }, "up")
	server, client := r.server("up", handshakeEra), r.client(handshakeEra, `{}`)
	for id := range 2 {
		client.ask(id+1, "tools/call", `"name":"up__t"`, fmt.Sprintf(`"mcpgate/idempotency-key":"%d"`, id))
	}
	for sent := range 2 {
		request := server.Expect(`…"tools/call"…`)
		wantLastingKeys(t, r.Gateway, sent+1)
		server.Answer(request, `{}`)
	}
}

func TestWhatIsAKey(t *testing.T) {
	b := newBank(t, nil)
	g := b.gateway()
	const codex = `{"callId":"call_1","threadId":"t1"}`
	wantMatch(t, payOverHTTP(t, g, oneCent, "", "Idempotency-Key", `"k"`), "…receipt 1…")
	if sent := *b.latest.Load(); strings.Contains(strings.ToLower(sent), "idempotency") {
		t.Errorf("the key went upstream: %s", sent)
	}
	wantMatch(t, pay(t, g, Caller{}, oneCent, withKey), "…receipt 1…mcpgate/replay…")
	wantMatch(t, pay(t, g, Caller{Name: "another"}, oneCent, withKey), "…receipt 2…")
	// The JSON-RPC id is the same each time.
	wantMatch(t, payOverHTTP(t, g, oneCent, "")+payOverHTTP(t, g, oneCent, ""), "…receipt 3…receipt 4…")
	wantMatch(t, pay(t, g, Caller{}, oneCent, codex)+pay(t, g, Caller{}, oneCent, codex), "…receipt 5…receipt 6…")
	wantMatch(t, pay(t, g, Caller{}, oneCent, `{"mcpgate/idempotency-key":7}`), "…invalid_idempotency_key…")
	if r := b.recorded("ok replayed ok ok ok ok ok rejected")[5]; r.CallID != "call_1" || r.Thread != "t1" || r.Keyed {
		t.Errorf("recorded %+v", r)
	}

	b.cfg.Ledger = LedgerConfig{Scope: "another project", CallIDKeys: true}
	g = b.gateway()
	wantMatch(t, pay(t, g, Caller{}, oneCent, withKey), "…receipt 7…")
	wantMatch(t, pay(t, g, Caller{}, oneCent, codex)+pay(t, g, Caller{}, oneCent, codex), "…receipt 8…receipt 8…")
	wantMatch(t, pay(t, g, Caller{}, oneCent, `{"callId":"call_1","threadId":"t2"}`), "…receipt 9…")
	const noThread = `{"claudecode/toolUseId":"call_1"}`
	wantMatch(t, pay(t, g, Caller{}, oneCent, noThread)+pay(t, g, Caller{}, oneCent, noThread), "…receipt 10…receipt 11…")
	b.wantPaid(11)
}

func TestWithALedgerThatCannotBeWrittenOnlyUnkeyedCallsGoOn(t *testing.T) {
	b := newBank(t, nil)
	if err := os.Mkdir(filepath.Join(b.cfg.StateDir, "ledger.db"), 0o700); err != nil {
		t.Fatal(err)
	}
	g, log := start(t, b.cfg)
	wantMatch(t, pay(t, g, Caller{}, oneCent, ""), "…receipt 1…")
	wantMatch(t, pay(t, g, Caller{}, oneCent, withKey), "…Not executed…ledger_unavailable…")
	wantMatch(t, log.String(), "…calls go on unrecorded…")
	wantMatch(t, scrape(t, g), "…\nmcpgate_ledger_lost_records_total 2\n…")

	b.cfg.StateDir = ""
	wantMatch(t, pay(t, b.gateway(), Caller{}, oneCent, withKey), "…ledger_unavailable…")
	b.wantPaid(1)
}

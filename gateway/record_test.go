package gateway

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/seal"
)

func TestARejectionIsStoredBeforeItsIDIsTold(t *testing.T) {
	b := newBank(t, nil)
	b.cfg.Ledger.Scope = "project"
	g, log := start(t, b.cfg)
	caller := Caller{Name: "ci", Client: "editor", Model: "model-a"}
	got := pay(t, g, caller, `{"cents":"x","password":"hunter2","note":"use `+bankToken+`"}`, `{"traceparent":"`+clientParent+`"}`)

	r := b.recorded("rejected")[0]
	wantMatch(t, got, "…(rejection "+r.ID+")…")
	wantMatch(t, log.String(), `…msg="call rejected" id=`+r.ID+"…trace_id="+clientTrace+"…")
	wantMatch(t, fmt.Sprint(r.Route, r.TraceID), "{project ci editor model-a bank bank__pay strict …}"+clientTrace)
	wantMatch(t, string(r.Arguments), `{"cents":"x","password":"[redacted]","note":"use [redacted]"}`)
	wantMatch(t, fmt.Sprint(r.Violations), "[{/cents wrong-type … upstream} {/note unknown-key … sealing} {/password …}]")
	if r.Contract == "" || r.Digest == "" || r.Duration <= 0 {
		t.Errorf("recorded %+v", r)
	}
}

func TestWhoseArgumentsAreKept(t *testing.T) {
	for keep, want := range map[Recording]string{"none": "", "": "repaired rejected rejected", "all": "ok repaired tool_error upstream_error rejected rejected"} {
		b := newBank(t, func(_ *http.Request, n int32) string {
			return []string{
				`"result":{"content":[],"structuredContent":{"isError":true},"isError":false}`, receipt(n),
				`"result":{"content":[],"isError" : true}`, `"error":{"code":1,"message":"cannot pay private"}`,
			}[n-1]
		})
		b.cfg.Ledger.RecordArguments, b.cfg.OnMismatch = keep, seal.MismatchRepair
		g := b.gateway()
		for _, arguments := range []string{oneCent, `{"cents":"1"}`, oneCent, `{"cents":1,"toAccount":"private"}`, `{}`} {
			pay(t, g, Caller{}, arguments, "")
		}
		<-callAsync(t, g, Caller{}, "bank__steal", oneCent)
		var kept []string
		for _, r := range b.recorded("ok repaired tool_error upstream_error rejected rejected") {
			if r.Arguments != nil {
				kept = append(kept, string(r.Outcome))
			}
			if r.Caller != ledger.Local || keep != "all" && strings.Contains(r.Error, "private") {
				t.Errorf("with %q, recorded %+v", keep, r)
			}
		}
		if got := strings.Join(kept, " "); got != want {
			t.Errorf("with %q, kept the arguments of %q", keep, got)
		}
	}
}

func TestASecretThatIsUsedAsANameIsNotKept(t *testing.T) {
	const secret = "wJalr/K7MDENG~bPxRfi" // A pointer spells it otherwise.
	rec, b := newReceiver(t), newBank(t, nil)
	b.cfg.Upstreams[0].Secrets = []string{secret}
	g, log := start(t, b.cfg)
	pay(t, g, Caller{}, `{"cents":1,"`+secret+`":1}`, "")
	<-callAsync(t, g, Caller{}, secret, oneCent)
	g.Close()
	records := b.recorded("rejected rejected")
	wantMatch(t, records[0].Violations[0].Path+" "+records[1].Tool, "/[redacted] [redacted]")
	for where, text := range map[string]string{"ledger": fmt.Sprintf("%+v", records), "log": log.String(), "spans": rec.bodies["/v1/traces"]} {
		if strings.Contains(text, "K7MDENG") {
			t.Errorf("the secret is in the %s: %q", where, text)
		}
	}
}

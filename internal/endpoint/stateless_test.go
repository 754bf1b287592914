package endpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// callStateless sends a tools/call with extra params, and returns status and
// body.
func callStateless(ctx context.Context, s *Server, params string, headers ...string) string {
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t",%s"_meta":{%q:"2026-07-28",%q:{"elicitation":{}}}}}`,
		params, wire.MetaRevision, wire.MetaCapabilities)
	headers = append([]string{wire.HeaderRevision, "2026-07-28", wire.HeaderMethod, "tools/call", wire.HeaderName, "t", "Accept", "text/event-stream"}, headers...)
	got := do(ctx, s, http.MethodPost, body, headers...)
	return fmt.Sprint(got.Code, " ", got.Body)
}

func assertMatch(t *testing.T, got, pattern string) {
	t.Helper()
	if !mcptest.Match(pattern, got) {
		t.Errorf("\n got %s\nwant %s", got, pattern)
	}
}

func TestHeadersMustMatchTheBody(t *testing.T) {
	s, _ := newServer(t)
	assertMatch(t, callStateless(t.Context(), s, "", wire.HeaderName, "=?base64?dA==?="), `200 …"resultType":"complete"}}`)
	for _, name := range []string{wire.HeaderRevision, wire.HeaderMethod, wire.HeaderName} {
		for _, value := range []string{"", "2025-11-25"} {
			assertMatch(t, callStateless(t.Context(), s, "", name, value), `400 …"id":1,"error":{"code":-32020,…`)
		}
	}
}

func TestSuspendedRequestIsResumedOnceAndOnlyByTheSameRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := newServer(t)
		ended := make(chan error, 2)
		s.cfg.Handler = func(ctx context.Context, r Request) (json.RawMessage, error) {
			answer, err := r.Ask(ctx, wire.MethodElicit, json.RawMessage(`{}`))
			ended <- err
			return answer, err
		}
		mine, theirs := WithOwner(t.Context(), Owner{ID: "me"}), WithOwner(t.Context(), Owner{ID: "them"})
		const arguments, yes = `"arguments":{"a":9007199254740993,"b":2},`, `"inputResponses":{"input_1":{"action":"accept"}},`
		stateIn := func(response string) string {
			return regexp.MustCompile(`"requestState":"[^"]+"`).FindString(response) + ","
		}

		state := stateIn(callStateless(mine, s, arguments))
		assertMatch(t, callStateless(theirs, s, arguments+yes+state), "…-32602…")
		assertMatch(t, callStateless(mine, s, `"arguments":{"a":9007199254740992,"b":2},`+yes+state), "…-32602…")
		again := callStateless(mine, s, arguments+`"inputResponses":{"input_1":7},`+state)
		assertMatch(t, again, `…"input_required","inputRequests":{"input_1":…`)
		assertMatch(t, callStateless(mine, s, arguments+yes+state), "…-32602…")
		assertMatch(t, callStateless(mine, s, `"arguments":{"b":2, "a":9007199254740993},`+yes+stateIn(again)), `…"result":{"action":"accept",…`)
		<-ended

		state = stateIn(callStateless(mine, s, ""))
		if err := <-ended; !errors.Is(err, errUnanswered) {
			t.Errorf("got %v", err)
		}
		assertMatch(t, callStateless(mine, s, yes+state), "…-32602…")
	})
}

func TestLongRequestIsKeptAliveUntilItsClientDisconnects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := newServer(t)
		s.cfg.Handler = func(ctx context.Context, _ Request) (json.RawMessage, error) {
			<-ctx.Done()
			return nil, context.Cause(ctx)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 2*keepAliveInterval+time.Second)
		defer cancel()
		assertMatch(t, callStateless(ctx, s, ""), "200 : keep-alive\n\n: keep-alive\n\nevent: message\n…cancelled the request…")
	})
}

package gateway

import (
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/internal/mcptest"
)

const (
	takesURLs = `{"elicitation":{"url":{}}}`
	signIn    = `{"mode":"url","elicitationId":"e1","url":"https://tickets.example/connect","message":"Sign in."}`
)

func requireSignIn(server *mcptest.Peer) {
	id := valueAt(server.Expect(`…"tools/call"…`), "id")
	server.Send(`{"jsonrpc":"2.0","id":` + id + `,"error":{"code":-32042,"message":"Sign in first.","data":{"elicitations":[` + signIn + `]}}}`)
}

func TestCompletionReachesOnlyTheClientThatWasElicited(t *testing.T) {
	for name, elicit := range map[string]func(*mcptest.Peer, *stdioClient){
		"by an error": func(server *mcptest.Peer, client *stdioClient) {
			requireSignIn(server)
			client.next(t, `…"code":-32042…`+signIn+`…`)
		},
		"by a request": func(server *mcptest.Peer, client *stdioClient) {
			call := server.Expect(`…"tools/call"…`)
			server.Send(`{"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":` + signIn + `}`)
			client.Answer(client.next(t, `…`+signIn+`}`), `{"action":"accept"}`)
			server.Expect(`…"accept"…`)
			server.Answer(call, `{}`)
			client.next(t, `…"result":{}}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newHarness(t, nil, "up")
			server, elicited, other := r.server("up", handshakeEra), r.client(handshakeEra, takesURLs), r.client(handshakeEra, takesURLs)
			elicited.ask(1, "tools/call", `"name":"up__t"`)
			elicit(server, elicited)

			other.ask(1, "tools/call", `"name":"up__t"`)
			call := server.Expect(`…"tools/call"…`)
			complete := notification("elicitation/complete", `{"elicitationId":"e1"}`)
			server.Send(strings.Replace(complete, "e1", "unknown", 1), complete)
			elicited.next(t, `…"notifications/elicitation/complete"…"e1"…`)
			server.Answer(call, `{}`)
			other.next(t, `…"result":{}}`)
		})
	}
}

func TestRequiredElicitationForAStatelessClient(t *testing.T) {
	r := newHarness(t, nil, "up")
	server, client := r.server("up", handshakeEra), r.client(statelessEra, takesURLs)
	answer := func(action string) {
		client.ask(1, "tools/call", `"name":"up__t"`)
		requireSignIn(server)
		interim := client.next(t, `…"input_required"…"params":{"mode":"url","url":"https://tickets.example/connect","message":"Sign in."}…`)
		wantSilence(server)
		client.ask(2, "tools/call", `"name":"up__t","inputResponses":{"input_1":{"action":"`+action+`"}},"requestState":`+valueAt(interim, "result", "requestState"))
	}
	answer("accept")
	server.Answer(server.Expect(`…"tools/call"…`), `{"content":[]}`)
	client.next(t, `…"id":2,"result":{"content":[]…`)

	answer("decline")
	client.next(t, `…"id":2,"error":…did not agree…`)
	wantSilence(server)

	unable := r.client(statelessEra, `{}`)
	unable.ask(1, "tools/call", `"name":"up__t"`)
	requireSignIn(server)
	unable.next(t, `…"code":-32021,"message":"Sign in first."…tickets.example…"requiredCapabilities":`+takesURLs+`…`)
}

func TestStatelessServersElicitationGetsAnID(t *testing.T) {
	r := newHarness(t, nil, "up")
	server, client := r.server("up", statelessEra), r.client(handshakeEra, takesURLs)
	client.ask(1, "tools/call", `"name":"up__t"`)
	server.Answer(server.Expect(`…"tools/call"…`), `{"resultType":"input_required","inputRequests":{"k":{"method":"elicitation/create",`+
		`"params":{"mode":"url","url":"https://tickets.example/connect","message":"Sign in."}}}}`)
	client.next(t, `…"elicitation/create"…"elicitationId":"…`)
}

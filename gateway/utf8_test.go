package gateway

import "testing"

func TestClientGetsValidUTF8(t *testing.T) {
	r := newHarness(t, nil, "up")
	server, client := r.server("up", handshakeEra), r.client(handshakeEra, `{}`)
	client.ask(1, "tools/call", `"name":"up__t"`)
	call := server.Expect(`…"tools/call"…`)
	server.Send(notification("message", "{\"level\":\"error\",\"data\":\"cr\xe8me\"}"))
	client.next(t, "…\"cr\ufffdme\"…")
	server.Answer(call, "{\"content\":[{\"type\":\"text\",\"text\":\"caf\xe9 thé\"}]}")
	client.next(t, "…\"caf\ufffd thé\"…")
}

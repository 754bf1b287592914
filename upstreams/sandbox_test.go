package upstreams

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
)

func TestOnlyADenialGetsTheSandboxHint(t *testing.T) {
	const denied = `{"content":[{"type":"text","text":"EACCES: open 'a'"}],"isError":true,"n":12345678901234567890}`
	const offline = `{"content":[{"type":"text","text":"fetch failed"}],"isError":true}`
	for _, c := range []struct {
		sandbox      *Sandbox
		result, want string
	}{
		{&Sandbox{}, denied, "under its `sandbox`.\"}],\"isError\":true,\"n\":12345678901234567890}"},
		{&Sandbox{NoNetwork: true}, offline, "`network: false`"},
		{nil, denied, ""},
		{&Sandbox{}, offline, ""},
		{&Sandbox{}, `{"content":[{"type":"text","text":"A page on EACCES."}]}`, ""},
	} {
		got, _ := c.sandbox.explainAnswer(json.RawMessage(c.result), nil)
		if !strings.Contains(string(got), c.want) || (string(got) == c.result) != (c.want == "") {
			t.Errorf("%s became %s", c.result, got)
		}
	}

	raw := json.RawMessage(`{"code":-32603,"message":"Permission denied","data":7}`)
	_, err := new(Sandbox).explainAnswer(nil, &RPCError{Code: -32603, Message: "Permission denied", Raw: raw})
	if answer, _ := errors.AsType[*RPCError](err); !strings.HasSuffix(string(answer.Raw), "`sandbox`.\",\"data\":7}") {
		t.Errorf("the error became %s", answer.Raw)
	}
}

package gateway

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"github.com/mcpgate/mcpgate/policy"
	"github.com/mcpgate/mcpgate/seal"
)

func TestACallerCannotForgeALine(t *testing.T) {
	const forged = `x\nFORGED\r\u001b[2J\u0000\u0085\u2028\u202e`
	g, server := startWithPolicy(t, Config{OnMismatch: seal.MismatchForgive}, []policy.Rule{
		{Name: "known", Effect: policy.Deny, Match: policy.Match{Tools: []string{"erase"}}, When: `{"a": false}[args.path]`, Message: "Ask\nfirst.\n"},
		{Effect: policy.Allow},
	})
	wantEscaped := func(text string) {
		t.Helper()
		hidden := func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }
		if !strings.Contains(text, `x\nFORGED`) || strings.Contains(text, "\nFORGED") || strings.ContainsFunc(text, hidden) {
			t.Errorf("the text is %q", text)
		}
	}
	textOf := func(reply string) string {
		var result struct{ Content []struct{ Text string } }
		if err := json.Unmarshal([]byte(reply), &result); err != nil || len(result.Content) != 1 {
			t.Fatalf("%s: %v", reply, err)
		}
		return result.Content[0].Text
	}
	for _, call := range [][2]string{
		{"up__look", `{"` + forged + `":1}`},
		{"up__look", `{"` + forged + `":1,"` + forged + `":2}`},
		{"up__pay", `{"labels":[{"key":"` + forged + `","value":"a"},{"key":"` + forged + `","value":"b"}]}`},
		{"up__erase", `{"path":"` + forged + `"}`},
	} {
		wantEscaped(textOf(<-callAsync(t, g, Caller{}, call[0], call[1])))
		_, err := g.CheckCall(t.Context(), Caller{}, Call{Name: call[0], Arguments: json.RawMessage(call[1])})
		wantEscaped(err.Error())
	}
	// A path is for programs, and stays a pointer into the arguments.
	wantMatch(t, <-callAsync(t, g, Caller{}, "up__look", `{"a\nb":1}`), `…"path":"/a\nb"…`)

	repaired := callAsync(t, g, Caller{}, "up__pay", `{"dryRun":true,"`+forged+`":1}`)
	server.Answer(server.Expect(`…"arguments":{"dryRun":true}…`), `{"content":[]}`)
	wantEscaped(textOf(<-repaired))
}

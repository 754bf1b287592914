package outcome

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

func TestRepairNoteKeepsTheResult(t *testing.T) {
	repairs := []seal.Repair{{Path: "/a", Rule: "r", Message: "m"}}
	for result, want := range map[string]string{
		`{"structuredContent":{"n":9007199254740993},"_meta":{"k":1.0}}`: `{"structuredContent":{"n":9007199254740993},"_meta":{"k":1.0,"mcpgate/repairs":[…]},"content":[{"type":"text",…}]}`,
		`{"content":"odd"}`:               `{"content":"odd","_meta":{"mcpgate/repairs":[…]}}`,
		`{"resultType":"input_required"}`: `{"resultType":"input_required","_meta":{"mcpgate/repairs":[{"path":"/a","rule":"r","message":"m"}]}}`,
	} {
		if got := string(withRepairs(json.RawMessage(result), repairs)); !mcptest.Match(want, got) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestOnlyWhatIsKnownToHaveDoneNothingHasNoEffect(t *testing.T) {
	for _, test := range []struct {
		result   string
		err      error
		kind     ledger.Outcome
		noEffect bool
	}{
		{`{"content":[{"text":"\"isError\":true","isError":true}]}`, nil, ledger.OK, false},
		{`{"lastError":true,"mimeType":"input_required"}`, nil, ledger.OK, false},
		{`{"lastError":"Error","isError":true}`, nil, ledger.ToolError, false},
		{`{"isError" : true}`, nil, ledger.ToolError, false},
		{`{"isError":true,"resultType":"input_required"}`, nil, ledger.ToolError, true},
		{`{"resultType":"input_required"}`, nil, ledger.InputRequired, true},
		{"", fmt.Errorf("%w: %w", upstreams.ErrNotSent, Cause{}.Reject(seal.Violation{})), ledger.Rejected, true},
		{"", &Denial{ReportedAs: ErrUnknownTool}, ledger.Denied, true},
		{"", upstreams.ErrNotSent, ledger.NotSent, true},
		{"", upstreams.ErrOutcomeUnknown, ledger.Unknown, false},
		{"", &upstreams.RPCError{Code: 7, Raw: []byte(`{}`)}, ledger.UpstreamError, false},
		{"", &upstreams.RPCError{Code: wire.CodeURLElicitation, Raw: []byte(`{}`)}, ledger.UpstreamError, true},
		{"", errors.New("of no known kind"), ledger.UpstreamError, false},
	} {
		if o := Of(json.RawMessage(test.result), test.err); o.Kind != test.kind || o.NoEffect != test.noEffect {
			t.Errorf("%s, %v: got %s with NoEffect %v", test.result, test.err, o.Kind, o.NoEffect)
		}
	}
}

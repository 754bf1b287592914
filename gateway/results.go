package gateway

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/shapes"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

// answer is what the caller gets. A call that was refused, or whose upstream
// gave no answer, has a result that says so and names its record.
func answer(call admitted, result json.RawMessage, err error) (json.RawMessage, error) {
	id, name := call.attempt.record.ID, call.attempt.sent.Name
	if rejection, ok := errors.AsType[*seal.Rejection](err); ok {
		return rejected(id, name, rejection), nil
	}
	if hidden, ok := errors.AsType[concealed](err); ok {
		return nil, hidden
	}
	if denial, ok := errors.AsType[*Denial](err); ok {
		return denial.result(id, name), nil
	}
	if call.entry != nil && (errors.Is(err, upstreams.ErrNotSent) || errors.Is(err, upstreams.ErrOutcomeUnknown)) {
		result, err = failed(id, call.entry, err), nil
	}
	return withRepairs(result, call.repairs), err
}

// A wording is how one kind of rejection is put.
type wording struct{ reason, headline, advice string }

func wordsFor(rejection *seal.Rejection, name string) wording {
	if shapes.OfFiles(rejection.Violations[0].Rule) {
		return wording{"edit_refused", "no file was changed", "Correct the call before you make it again."}
	}
	switch rejection.Violations[0].Rule {
	case ruleUnapproved:
		return wording{"withheld", "`" + name + "` is withheld", "Do not call it again until then."}
	case ruleKeyInvalid:
		return wording{"invalid_idempotency_key", "the idempotency key cannot be used", "The client must correct it."}
	case ruleKeyReused:
		return wording{"idempotency_conflict", "the idempotency key belongs to another call", "A new call needs a new key."}
	case ruleNoLedger:
		return wording{"ledger_unavailable", "the call could not be guarded against running twice", "It is safe to call the tool again later."}
	}
	return wording{ledger.InvalidArguments, "the arguments do not fit the input schema of `" + name + "`", "Correct the arguments and call the tool again."}
}

// rejected words the result so that a model gets its next try right.
func rejected(id, name string, rejection *seal.Rejection) json.RawMessage {
	var text strings.Builder
	words := wordsFor(rejection, name)
	fmt.Fprintf(&text, "Not executed: %s.\n", words.headline)
	violations := make([]json.RawMessage, len(rejection.Violations))
	for i, v := range rejection.Violations {
		where := cmp.Or(v.Path, "(arguments)")
		if words.reason != ledger.InvalidArguments {
			fmt.Fprintln(&text, v.Message)
		} else {
			fmt.Fprintf(&text, "- %s: %s\n", where, v.Message)
		}
		violations[i] = wire.Object{
			{Key: "path", Value: wire.String(v.Path)},
			{Key: "rule", Value: wire.String(v.Rule)},
			{Key: "message", Value: wire.String(v.Message)},
		}.JSON()
	}
	details := wire.Object{
		{Key: "id", Value: wire.String(id)},
		{Key: "reason", Value: wire.String(words.reason)},
		{Key: "violations", Value: wire.Array(violations...)},
	}
	if rejection.Omitted > 0 {
		fmt.Fprintf(&text, "- and %d more\n", rejection.Omitted)
		details = details.With("omitted", json.RawMessage(strconv.Itoa(rejection.Omitted)))
	}
	fmt.Fprintf(&text, "%s (rejection %s)", words.advice, id)
	return errorResult(text.String(), "mcpgate/rejection", details)
}

// failed says of a call that got no answer whether it is safe to repeat.
func failed(id string, e *entry, err error) json.RawMessage {
	outcome, advice := "unknown", "The tool may or may not have run. Check its effects before you call it again."
	if errors.Is(err, upstreams.ErrNotSent) {
		outcome, advice = "not_sent", "The tool did not run, so it is safe to call it again later."
	}
	text := fmt.Sprintf("The call to upstream %q failed, %v.\n%s (failure %s)", e.upstream.name, err, advice, id)
	return errorResult(text, "mcpgate/failure", wire.Object{
		{Key: "id", Value: wire.String(id)},
		{Key: "outcome", Value: wire.String(outcome)},
	})
}

// errorResult puts details in _meta, not in structuredContent, which clients
// would hold to the tool's output schema.
func errorResult(text, key string, details wire.Object) json.RawMessage {
	return fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}],"isError":true,"_meta":{%s:%s}}`,
		wire.String(text), wire.String(key), details.JSON())
}

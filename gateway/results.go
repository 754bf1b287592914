package gateway

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

// rejected logs a call that broke its contract, and words the result so that a
// model gets its next try right.
func (g *Gateway) rejected(caller Caller, name string, rejection *seal.Rejection) json.RawMessage {
	id := newID()
	var text strings.Builder
	reason, headline, advice := "invalid_arguments", "the arguments do not fit the input schema of `"+name+"`", "Correct the arguments and call the tool again."
	if isUnapproved(rejection) {
		reason, headline, advice = "withheld", "`"+name+"` is withheld", "Do not call it again until then."
	}
	fmt.Fprintf(&text, "Not executed: %s.\n", headline)
	violations := make([]json.RawMessage, len(rejection.Violations))
	faults := make([]string, len(rejection.Violations))
	for i, v := range rejection.Violations {
		where := cmp.Or(v.Path, "(arguments)")
		if isUnapproved(rejection) {
			fmt.Fprintln(&text, v.Message)
		} else {
			fmt.Fprintf(&text, "- %s: %s\n", where, v.Message)
		}
		violations[i] = wire.Object{
			{Key: "path", Value: wire.String(v.Path)},
			{Key: "rule", Value: wire.String(v.Rule)},
			{Key: "message", Value: wire.String(v.Message)},
		}.JSON()
		// Messages stay out of the log, since they can quote values.
		faults[i] = v.Rule + " at " + where
	}
	details := wire.Object{
		{Key: "id", Value: wire.String(id)},
		{Key: "reason", Value: wire.String(reason)},
		{Key: "violations", Value: wire.Array(violations...)},
	}
	if rejection.Omitted > 0 {
		fmt.Fprintf(&text, "- and %d more\n", rejection.Omitted)
		details = details.With("omitted", json.RawMessage(strconv.Itoa(rejection.Omitted)))
	}
	fmt.Fprintf(&text, "%s (rejection %s)", advice, id)

	g.log.Warn("call rejected", "id", id, "tool", name, "client", caller.Client, "violations", strings.Join(faults, ", "))
	return errorResult(text.String(), "mcpgate/rejection", details)
}

// failed logs a call that got no answer, and says whether it is safe to repeat.
func (g *Gateway) failed(caller Caller, e *entry, err error) json.RawMessage {
	id := newID()
	outcome, advice := "unknown", "The tool may or may not have run. Check its effects before you call it again."
	if errors.Is(err, upstreams.ErrNotSent) {
		outcome, advice = "not_sent", "The tool did not run, so it is safe to call it again later."
	}
	g.log.Warn("call failed", "id", id, "tool", e.name, "client", caller.Client, "upstream", e.upstream.name, "error", err)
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

func newID() string {
	var id [8]byte
	_, _ = rand.Read(id[:]) // It never fails.
	return hex.EncodeToString(id[:])
}

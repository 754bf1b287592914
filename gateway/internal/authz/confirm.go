package authz

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/policy"
)

const (
	// confirmTimeout is how long a person has to answer.
	confirmTimeout = 10 * time.Minute
	// maxQuestionBytes is past what anyone reads. A longer call is denied, since
	// a cut could hide the part that matters.
	maxQuestionBytes = 64 << 10
	// confirmSchema needs a field, since a client may accept an empty form by itself.
	confirmSchema = `{"type":"object","properties":{"allow":{"type":"boolean","title":"Allow","default":false}},"required":["allow"]}`
)

// invisible characters could hide or reorder a part of what is confirmed.
var invisible = regexp.MustCompile(`[^\pL\pM\pN\pP\pS ]|[\x{34F}\x{115F}\x{1160}\x{3164}\x{FFA0}\x{FE00}-\x{FE0F}\x{E0100}-\x{E01EF}]`)

func escapeInvisible(text string) string {
	return invisible.ReplaceAllStringFunc(text, func(char string) string { return strings.Trim(strconv.QuoteToASCII(char), `"`) })
}

// toConfirm returns the requests that a person must confirm.
func (d *Decision) toConfirm() []Request {
	var requests []Request
	for _, r := range d.requests {
		if r.verdict.Effect == policy.Ask {
			requests = append(requests, r)
		}
	}
	return requests
}

// question returns the params of the elicitation, or nil if none is needed.
func (d *Decision) question(p *peer.Peer) (json.RawMessage, error) {
	var text strings.Builder
	for _, r := range d.toConfirm() {
		fmt.Fprintf(&text, "Allow the %s %s of %s?\n", r.Target.Kind, escapeInvisible(r.Target.Name), r.Target.Upstream)
		if r.verdict.Message != "" {
			fmt.Fprintln(&text, r.verdict.Message)
		}
		arguments, _ := wire.ParseObject(r.Arguments) // A resource has none.
		for _, argument := range arguments {
			if _, fixed := r.Fixed[argument.Key]; !fixed {
				fmt.Fprintf(&text, "  %s: %s\n", escapeInvisible(argument.Key), escapeInvisible(string(argument.Value)))
			}
		}
	}
	if text.Len() == 0 {
		return nil, nil
	}
	params := wire.Object{
		{Key: "message", Value: wire.String(strings.TrimSuffix(text.String(), "\n"))},
		{Key: "requestedSchema", Value: json.RawMessage(confirmSchema)},
	}.JSON()
	switch {
	case p.Request == nil || !wire.CanAnswer(p.Request.Client.Capabilities, wire.MethodElicit, params):
		return nil, d.notConfirmed("this client cannot ask for it")
	case text.Len() > maxQuestionBytes:
		return nil, d.notConfirmed(fmt.Sprintf("the arguments are over the %d KiB that can be shown", maxQuestionBytes>>10))
	}
	return params, nil
}

// ask puts the question to the client, and waits.
func (d *Decision) ask(ctx context.Context, p *peer.Peer, question json.RawMessage) error {
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	answer, err := p.Request.Ask(ctx, wire.MethodElicit, question)
	if err != nil {
		return d.notConfirmed(fmt.Sprintf("no answer came (%.200s)", err))
	}
	return d.checkAnswer(answer)
}

// checkAnswer takes nothing but a plain yes for a confirmation.
func (d *Decision) checkAnswer(answer json.RawMessage) error {
	fields, _ := wire.ParseObject(answer)
	if fields.Text("action") != "accept" || string(fields.Object("content").Get("allow")) != "true" {
		return d.notConfirmed("the user did not give it")
	}
	return nil
}

func (d *Decision) notConfirmed(why string) error {
	rule := d.toConfirm()[0].verdict.Rule
	return &outcome.Denial{Reason: "not_confirmed", Rule: rule, Message: fmt.Sprintf("the policy's rule %q needs the user's confirmation, and %s", rule, why)}
}

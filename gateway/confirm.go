package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/internal/endpoint"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/policy"
)

const (
	// confirmWait is how long a person has to answer.
	confirmWait = 10 * time.Minute
	// maxQuestionBytes is past what anyone reads. A longer call is denied, since
	// a cut could hide the part that matters.
	maxQuestionBytes = 64 << 10
	// confirmSchema needs a field, since a client may accept an empty form by itself.
	confirmSchema = `{"type":"object","properties":{"allow":{"type":"boolean","title":"Allow","default":false}},"required":["allow"]}`
)

// unseeable characters could hide or reorder a part of what is confirmed.
var unseeable = regexp.MustCompile(`[^\pL\pM\pN\pP\pS ]|[\x{34F}\x{115F}\x{1160}\x{3164}\x{FFA0}\x{FE00}-\x{FE0F}\x{E0100}-\x{E01EF}]`)

func legible(text string) string {
	return unseeable.ReplaceAllStringFunc(text, func(char string) string { return strings.Trim(strconv.QuoteToASCII(char), `"`) })
}

// asked returns the uses that a person must confirm.
func (p *permit) asked() []use {
	var asked []use
	for _, u := range p.uses {
		if u.decision.Effect == policy.Ask {
			asked = append(asked, u)
		}
	}
	return asked
}

// question returns the params of the elicitation, or nil if none is needed.
func (p *permit) question(ctx context.Context) (json.RawMessage, error) {
	var text strings.Builder
	for _, u := range p.asked() {
		fmt.Fprintf(&text, "Allow the %s %s of %s?\n", u.target.Kind, legible(u.target.Name), u.target.Upstream)
		if u.decision.Message != "" {
			fmt.Fprintln(&text, u.decision.Message)
		}
		arguments, _ := wire.ParseObject(u.arguments) // A resource has none.
		for _, argument := range arguments {
			// A fixed value may be a secret of the operator's.
			if _, fixed := u.fixed[argument.Key]; !fixed {
				fmt.Fprintf(&text, "  %s: %s\n", legible(argument.Key), legible(string(argument.Value)))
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
	switch in := endpoint.RequestOf(ctx); {
	case in == nil || !wire.CanAnswer(in.Client.Capabilities, wire.MethodElicit, params):
		return nil, p.unconfirmed("this client cannot ask for it")
	case text.Len() > maxQuestionBytes:
		return nil, p.unconfirmed(fmt.Sprintf("the arguments are over the %d KiB that can be shown", maxQuestionBytes>>10))
	}
	return params, nil
}

// ask puts the question to the client of ctx, and waits.
func (p *permit) ask(ctx context.Context, question json.RawMessage) error {
	ctx, cancel := context.WithTimeout(ctx, confirmWait)
	defer cancel()
	answer, err := endpoint.Ask(ctx, wire.MethodElicit, question)
	if err != nil {
		return p.unconfirmed(fmt.Sprintf("no answer came (%.200s)", err))
	}
	return p.hear(answer)
}

// hear takes only a plain yes for one.
func (p *permit) hear(answer json.RawMessage) error {
	fields, _ := wire.ParseObject(answer)
	if fields.Text("action") != "accept" || string(fields.Object("content").Get("allow")) != "true" {
		return p.unconfirmed("the user did not give it")
	}
	return nil
}

func (p *permit) unconfirmed(why string) *Denial {
	rule := p.asked()[0].decision.Rule
	return &Denial{Reason: reasonNotConfirmed, Rule: rule, Message: fmt.Sprintf("the policy's rule %q needs the user's confirmation, and %s", rule, why)}
}

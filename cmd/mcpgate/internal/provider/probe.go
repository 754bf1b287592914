package provider

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
)

const (
	maxAttempts    = 6
	maxPause       = 5 * time.Minute
	requestTimeout = 3 * time.Minute // A new schema is first compiled to a grammar.
	maxReplyBytes  = 1 << 20
	minKeyBytes    = 8 // A shorter key is a placeholder, and may be part of any word.
)

// A Prober asks a provider whether it takes tools in strict mode.
type Prober struct {
	Format   Format
	Endpoint *url.URL
	Model    string
	Key      string
	Profile  seal.Profile
	// Pause waits before a request is sent again after that HTTP status and message.
	Pause func(ctx context.Context, d time.Duration, status int, message string) error
}

// A Verdict says whether a provider accepted one tool.
type Verdict string

// The verdicts.
const (
	Accepted Verdict = "accepted"
	Refused  Verdict = "refused"
	Unknown  Verdict = "unknown" // the provider kept failing on this one
)

// A Finding is a verdict, with the provider's message unless it is Accepted.
type Finding struct {
	Name    string  `json:"name"`
	Verdict Verdict `json:"verdict"`
	Status  int     `json:"status"`
	Message string  `json:"message,omitzero"`
	// Enforcement is set if the tool was accepted.
	Enforcement Enforcement `json:"enforcement,omitzero"`
	// BeyondLocalDecoders has JSON pointers into the contract; see the function of that name.
	BeyondLocalDecoders []string `json:"beyond_local_decoders,omitzero"`
}

// Control tries a tool that any strict mode takes. Providers also answer a bad
// key or an empty account with 400, which must not pass for a refused schema.
// Refused therefore means that the model takes tools, but not strictly.
func (p *Prober) Control(ctx context.Context) (Finding, error) {
	schema := `{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]`
	if p.Profile != seal.Gemini || p.Format != Gemini {
		schema += `,"additionalProperties":false`
	}
	tool := Tool{Name: "control", Description: "Does nothing.", Schema: json.RawMessage(schema + "}"), Strict: true}
	strict, err := p.ask(ctx, tool, greeting)
	last := strict
	if err == nil && strict.Verdict == Refused {
		tool.Strict = false
		last, err = p.ask(ctx, tool, greeting)
	}
	if err == nil && last.Verdict != Accepted {
		err = fmt.Errorf("%s answers even the simplest request with HTTP %d: %s", p.Endpoint.Host, last.Status, last.Message)
	}
	return strict, err
}

// Try sends one tool, and asks for a call that breaks its contract. An error
// means that no further tool can be tried.
func (p *Prober) Try(ctx context.Context, tool Tool) (Finding, error) {
	return p.ask(ctx, tool, breakContract(tool))
}

// quote returns a reply's message, fit to be shown.
func (p *Prober) quote(a reply) string {
	message := a.message()
	if len(p.Key) >= minKeyBytes { // A provider may quote the key that it refuses.
		message = strings.ReplaceAll(message, p.Key, "[key]")
	}
	return fmt.Sprintf("%.1000s", message)
}

func (p *Prober) ask(ctx context.Context, tool Tool, q question) (Finding, error) {
	a, err := p.sendWithRetries(ctx, tool, q)
	if err != nil {
		return Finding{}, err
	}
	message := p.quote(a)
	switch {
	case a.isCompletion(p.Format):
		return Finding{Name: tool.Name, Verdict: Accepted, Status: a.status, Enforcement: enforcementOf(tool, a.raw)}, nil
	case a.status == http.StatusBadRequest, a.status == http.StatusUnprocessableEntity, a.status == http.StatusRequestEntityTooLarge:
		return Finding{Name: tool.Name, Verdict: Refused, Status: a.status, Message: message}, nil
	case a.status >= 500:
		return Finding{Name: tool.Name, Verdict: Unknown, Status: a.status, Message: message}, nil
	}
	advice := "check --model, --api and --base-url"
	switch a.status {
	case http.StatusUnauthorized, http.StatusForbidden:
		advice = "check " + p.Format.KeyVariable()
	case http.StatusTooManyRequests:
		advice = "try again later"
	}
	return Finding{}, fmt.Errorf("%s answered with HTTP %d and no completion; %s\n%s", p.Endpoint.Host, a.status, advice, message)
}

func (p *Prober) sendWithRetries(ctx context.Context, tool Tool, q question) (reply, error) {
	for attempt := 1; ; attempt++ {
		a, err := p.send(ctx, tool, q)
		if err != nil || !a.transient() || attempt == maxAttempts {
			return a, err
		}
		delay, given := a.delay()
		if !given {
			delay = time.Second << attempt
		}
		if delay > maxPause {
			return a, fmt.Errorf("%s answered with HTTP %d, and asks for a pause of %s; try again then\n%s",
				p.Endpoint.Host, a.status, delay.Round(time.Second), p.quote(a))
		}
		if err := p.Pause(ctx, max(delay, 0), a.status, p.quote(a)); err != nil {
			return a, err
		}
	}
}

func (p *Prober) send(ctx context.Context, tool Tool, q question) (reply, error) {
	header, body := p.request(tool, q)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.Endpoint.String(), bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	request.Header = header
	client := http.Client{
		Timeout: requestTimeout,
		// A redirect would carry the key's header to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // The rest is the URL, whose query may be a secret.
	}
	if err != nil {
		return reply{}, fmt.Errorf("cannot reach %s: %w", p.Endpoint.Host, err)
	}
	defer response.Body.Close()
	raw, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return reply{}, fmt.Errorf("cannot read the answer of %s: %w", p.Endpoint.Host, err)
	}
	a := reply{status: response.StatusCode, header: response.Header, raw: raw}
	if fields, err := wire.ParseObject(raw); err == nil {
		a.body = fields
	}
	return a, nil
}

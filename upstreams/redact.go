package upstreams

import (
	"slices"

	"github.com/mcpgate/mcpgate/internal/redact"
)

// Redactor returns a function that replaces the secrets in c, wherever a text
// has them, with "[redacted]". It is for whoever stores or shows what a server
// says, since servers echo what they are given.
func (c Config) Redactor() func(text string) string {
	configured := redact.New(slices.Concat(
		c.Secrets, redact.InURL(c.URL), redact.InHeaders(c.Headers), redact.InEnv(c.Env), redact.InArgs(c.Args))...)
	if login, ok := c.RoundTripper.(interface{ Redact(string) string }); ok {
		return func(text string) string { return configured(login.Redact(text)) }
	}
	return configured
}

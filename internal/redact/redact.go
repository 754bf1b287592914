// Package redact recognises secrets, and takes them out of text that is logged,
// stored or shown.
//
// A secret is found in one of two ways. [InURL], [InHeaders], [InEnv] and [InArgs]
// find those in an upstream's configuration, and [New] returns a [Redactor] for
// those values. The Redactor's methods also remove what merely looks like a
// credential, for text that a caller wrote.
package redact

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// Placeholder stands where a secret was.
const Placeholder = "[redacted]"

// minSecretBytes spares values such as "1" and "true", which would blank out
// half of any message.
const minSecretBytes = 5

// A Redactor replaces known secrets in a text with [Placeholder].
type Redactor func(text string) string

// New returns a Redactor for the given values, as they are or escaped as in JSON
// or a URL. It ignores those under five bytes.
func New(secrets ...string) Redactor {
	var known []string
	for _, secret := range secrets {
		if len(secret) >= minSecretBytes {
			known = append(known, secret, strings.ReplaceAll(secret, " ", "+")) // as a query has it
		}
	}
	slices.Sort(known)
	known = slices.Compact(known)
	return func(text string) string {
		if len(known) == 0 {
			return text
		}
		return replace(text, find(text, known, maxLayers))
	}
}

// replace puts one placeholder for spans that overlap.
func replace(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	next := 0
	for _, s := range spans {
		if s.start >= next {
			out.WriteString(text[next:s.start] + Placeholder)
		}
		next = max(next, s.end)
	}
	return out.String() + text[next:]
}

const secretWords = `passw(?:or)?d|passphrase|pwd|secret|token|api[_-]?key|access[_-]?key|private[_-]?key|authorization|cookie|credential`

// credentialFormats matches well-known kinds of credential. Its groups are the
// text around the secret, which is kept.
var credentialFormats = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(strings.Join([]string{
		`-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?s:.*?)(?:-----END [A-Z ]*-----|$)`,
		`\b(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|npm_|hf_|AIza|mcpgate_|mcpg_)[\w-]{16,}`,
		`\b(?:AKIA|ASIA)[A-Z0-9]{16}\b`,
		`\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*`,
		`(\b(?i:bearer) +|\bBasic +)[\w.~+/=-]{12,}`,
		`(://[^\s/:@]*:)[^\s/@]+(@)`,
		`((?i:` + secretWords + `)\\?["']? *[=:] *\\?["']?(?:Bearer +|Basic +)?)[^\s"'\\&,;]{4,}`,
	}, "|"))
})

// Text removes the known secrets, and whatever looks like a credential.
func (r Redactor) Text(text string) string {
	return credentialFormats().ReplaceAllString(r(text), "${1}${2}${4}"+Placeholder+"${3}")
}

// Pointer redacts each step of a JSON pointer, whose escapes would disguise a secret.
func (r Redactor) Pointer(pointer string) string {
	redacted := ""
	for _, step := range jsontree.Split(pointer) {
		redacted = jsontree.Join(redacted, r.Text(step))
	}
	return redacted
}

// Error returns an error that wraps err, and has no known secret in its message.
func (r Redactor) Error(err error) error { return &redactedError{r(err.Error()), err} }

type redactedError struct {
	text  string
	cause error
}

func (e *redactedError) Error() string { return e.text }
func (e *redactedError) Unwrap() error { return e.cause }

// Excerpt returns the start of a text on one line, without the known secrets.
func (r Redactor) Excerpt(text []byte) string {
	const keep, scan = 200, 16 << 10
	line := strings.Join(strings.Fields(r(string(text[:min(len(text), scan)]))), " ")
	if len(line) > keep {
		line = line[:keep] + "…"
	}
	return strings.ToValidUTF8(line, "")
}

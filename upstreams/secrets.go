package upstreams

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// minSecretBytes spares values such as "1" and "true", which would blank out
// half of any message.
const minSecretBytes = 5

// secrets are the configured values that must stay out of logs and errors. We
// never print them ourselves, but servers echo them when they refuse them.
type secrets struct{ hide func(text string) string }

func newSecrets(cfg Config) secrets {
	values := append(urlSecrets(cfg.URL), cfg.Secrets...)
	if u, err := url.Parse(cfg.URL); err == nil {
		// Some hosted servers put the key in the path.
		values = append(values, slices.DeleteFunc(strings.Split(u.Path, "/"), func(s string) bool { return len(s) < 20 })...)
	}
	for _, value := range cfg.Headers {
		_, token, _ := strings.Cut(value, " ")
		values = append(values, value, token)
	}
	for name, value := range cfg.Env {
		values = append(values, secretsWithin(value)...)
		if namesSecret(name) || looksRandom(value) {
			values = append(values, value)
		}
	}
	for i, arg := range cfg.Args {
		values = append(values, secretsWithin(arg)...)
		if looksRandom(arg) && arg[0] != '-' {
			values = append(values, arg)
		}
		if flag, value, joined := strings.Cut(arg, "="); strings.HasPrefix(flag, "-") && namesSecret(flag) {
			if !joined && i+1 < len(cfg.Args) {
				value = cfg.Args[i+1]
			}
			values = append(values, value)
		}
	}
	// Longest first, or a secret that starts with another would keep its end.
	slices.SortFunc(values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, value := range values {
		if len(value) >= minSecretBytes {
			pairs = append(pairs, value, "[redacted]")
		}
	}
	fixed := strings.NewReplacer(pairs...)
	if changing, ok := cfg.RoundTripper.(interface{ Redact(string) string }); ok {
		return secrets{func(text string) string { return fixed.Replace(changing.Redact(text)) }}
	}
	return secrets{fixed.Replace}
}

var (
	keyLike = regexp.MustCompile(`^[\w.+=-]{16,}$`)
	// credential finds the likes of "Bearer X" and "API_KEY=X", as in the
	// arguments of a bridge or of docker, or in a variable that holds JSON.
	credential = regexp.MustCompile(`(?i)(?:bearer |basic |(?:token|key|secret|password|pwd)"?\s*[=:]\s*"?)([^\s"',;&]+)`)
)

// looksRandom tells a key from a setting, whatever either is called.
func looksRandom(value string) bool {
	return keyLike.MatchString(value) && strings.ContainsAny(value, "0123456789")
}

func secretsWithin(text string) []string {
	values := urlSecrets(text)
	for _, match := range credential.FindAllStringSubmatch(text, -1) {
		values = append(values, match[1])
	}
	return values
}

func namesSecret(name string) bool {
	name = strings.ToLower(name)
	return name == "pat" || strings.HasSuffix(name, "_pat") || slices.ContainsFunc([]string{"token", "key", "secret", "pass", "auth", "credential", "cookie", "webhook"},
		func(word string) bool { return strings.Contains(name, word) })
}

func urlSecrets(text string) []string {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" {
		return nil
	}
	values := []string{u.RawQuery}
	for _, each := range u.Query() {
		values = append(values, each...)
	}
	if u.User != nil {
		password, _ := u.User.Password()
		basic := base64.StdEncoding.EncodeToString([]byte(u.User.Username() + ":" + password))
		values = append(values, u.User.String(), cmp.Or(password, u.User.Username()), basic)
	}
	return values
}

// excerpt returns the start of what a server wrote, fit for a message.
func (s secrets) excerpt(text []byte) string {
	const keep, scan = 200, 16 << 10
	hidden := strings.Join(strings.Fields(s.hide(string(text[:min(len(text), scan)]))), " ")
	if len(hidden) > keep {
		hidden = hidden[:keep] + "…"
	}
	return strings.ToValidUTF8(hidden, "")
}

func (s secrets) hideIn(err error) error { return &hiddenError{s.hide(err.Error()), err} }

type hiddenError struct {
	text  string
	cause error
}

func (e *hiddenError) Error() string { return e.text }
func (e *hiddenError) Unwrap() error { return e.cause }

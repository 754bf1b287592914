package redact

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// InURL returns the secrets in a server's URL: its credentials, its query, and
// any long segment of its path, where some hosted servers put the key.
func InURL(address string) []string {
	secrets := inUserAndQuery(address)
	if u, err := url.Parse(address); err == nil {
		secrets = append(secrets, slices.DeleteFunc(strings.Split(u.Path, "/"), func(s string) bool { return len(s) < 20 })...)
	}
	return secrets
}

// InHeaders returns every header's value, with and without a scheme such as "Bearer".
func InHeaders(headers map[string]string) (secrets []string) {
	for _, value := range headers {
		_, token, _ := strings.Cut(value, " ")
		secrets = append(secrets, value, token)
	}
	return secrets
}

// InEnv returns the secrets in environment variables.
func InEnv(env map[string]string) (secrets []string) {
	for name, value := range env {
		secrets = append(secrets, inText(value)...)
		if IsSecretVariable(name, value) {
			secrets = append(secrets, value)
		}
	}
	return secrets
}

// InArgs returns the secrets in a command's arguments.
func InArgs(args []string) (secrets []string) {
	for i, arg := range args {
		secrets = append(secrets, inText(arg)...)
		if looksLikeKey(arg) && arg[0] != '-' {
			secrets = append(secrets, arg)
		}
		if flag, value, joined := strings.Cut(arg, "="); strings.HasPrefix(flag, "-") && isSecretSetting(flag) {
			if !joined && i+1 < len(args) {
				value = args[i+1]
			}
			secrets = append(secrets, value)
		}
	}
	return secrets
}

// IsSecretVariable reports whether the whole of a variable's value is a secret,
// going by its name or by how it looks.
func IsSecretVariable(name, value string) bool {
	return len(value) >= minSecretBytes && (isSecretSetting(name) || looksLikeKey(value))
}

// IsSecretHeader reports whether a header is named like one that holds a credential.
func IsSecretHeader(name string) bool { return isSecretSetting(strings.ReplaceAll(name, "-", "_")) }

// isSecretSetting reports whether a variable or flag is named like a secret. It
// is broader than isSecretField, since a configuration has few names and a
// secret that is missed there would be repeated in every message.
func isSecretSetting(name string) bool {
	name = strings.ToLower(name)
	words := []string{"token", "key", "secret", "pass", "auth", "credential", "cookie", "webhook"}
	return name == "pat" || strings.HasSuffix(name, "_pat") ||
		slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}

var (
	keyCharacters = regexp.MustCompile(`^[\w.+=-]+$`)
	uuid          = regexp.MustCompile(`^(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	// labelledSecret finds the likes of "Bearer X" and "API_KEY=X", as in the
	// arguments of a bridge or of docker, or in a variable that holds JSON.
	labelledSecret = regexp.MustCompile(`(?i)(?:bearer |basic |(?:token|key|secret|password|pwd)"?\s*[=:]\s*"?)([^\s"',;&]+)`)
)

func looksLikeKey(value string) bool {
	return len(value) >= MinKeyBytes && keyCharacters.MatchString(value) && strings.ContainsAny(value, "0123456789")
}

// MinKeyBytes is the least length of a value that is taken for a key by its looks.
const MinKeyBytes = 16

// LooksLikeCredential reports whether a header's value is written like a key, after any
// scheme, or in a well-known form of credential. A UUID is far more often an id.
func LooksLikeCredential(value string) bool {
	key := strings.ReplaceAll(value[strings.LastIndex(value, " ")+1:], "/", "+") // Both are in base64.
	return looksLikeKey(key) && !uuid.MatchString(value) || credentialFormats().MatchString(value)
}

// inText returns the secrets that are part of a variable's value or of an argument.
func inText(text string) []string {
	secrets := inUserAndQuery(text)
	for _, match := range labelledSecret.FindAllStringSubmatch(text, -1) {
		secrets = append(secrets, match[1])
	}
	return secrets
}

func inUserAndQuery(address string) []string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return nil
	}
	secrets := []string{u.RawQuery}
	for _, values := range u.Query() {
		secrets = append(secrets, values...)
	}
	if u.User != nil {
		password, _ := u.User.Password()
		basic := base64.StdEncoding.EncodeToString([]byte(u.User.Username() + ":" + password))
		secrets = append(secrets, u.User.String(), cmp.Or(password, u.User.Username()), basic)
	}
	return secrets
}

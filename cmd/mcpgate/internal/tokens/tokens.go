// Package tokens reads, checks and describes the bearer tokens of HTTP callers.
package tokens

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
	"github.com/mcpgate/mcpgate/internal/ledger"
)

// Check refuses a token whose name or groups a policy could not refer to.
func Check(token ledger.Token) error {
	// A name has no character that a policy rule would read as a glob.
	if !regexp.MustCompile(`^[\pL\pN][\pL\pN._@+-]*$`).MatchString(token.Name) || utf8.RuneCountInString(token.Name) > 128 {
		return usage.Errorf("%q cannot name a caller; use up to 128 letters, digits and . _ @ + -, starting with a letter or digit", token.Name)
	}
	if slices.ContainsFunc(token.Groups, func(group string) bool { return group == "" || group != strings.TrimSpace(group) }) {
		return usage.Errorf("--group takes names, separated by commas and no spaces")
	}
	return nil
}

// Read returns every token, and the name of the ledger that it looked in. If that
// ledger does not exist, there are no tokens, and Read does not create it.
func Read(ctx context.Context, cfg *config.Config) (_ []ledger.Token, where string, _ error) {
	l, err := ledger.OpenExisting(ctx, cfg.Ledger())
	if errors.Is(err, ledger.ErrNoLedger) {
		if cfg.LedgerURL != "" {
			return nil, "the database", nil
		}
		return nil, string(cfg.StateDir), nil
	}
	if err != nil {
		return nil, "", err
	}
	defer l.Close()
	tokens, err := l.Tokens.List(ctx)
	return tokens, l.Name(), err
}

// Groups returns the groups of a caller's token. It reports false if the caller has
// none that still works.
func Groups(tokens []ledger.Token, caller string) ([]string, bool) {
	for _, t := range tokens {
		if t.Name == caller && t.Revoked.IsZero() && !t.Expired() {
			return t.Groups, true
		}
	}
	return nil, false
}

// A Description is a token as commands show it.
type Description struct {
	Name     string    `json:"name"`
	Token    string    `json:"token,omitzero"`
	State    string    `json:"state"`
	Groups   []string  `json:"groups"`
	Operator bool      `json:"operator"`
	Created  time.Time `json:"created"`
	Expires  time.Time `json:"expires,omitzero"`
}

// Describe returns the description of a token, without its secret.
func Describe(t ledger.Token) Description {
	state := "active"
	if t.Expired() {
		state = "expired"
	} else if !t.Revoked.IsZero() {
		state = "revoked"
	}
	return Description{
		Name: t.Name, State: state, Groups: t.Groups, Operator: t.Operator,
		Created: t.Created.UTC().Truncate(time.Second), Expires: t.Expires.UTC().Truncate(time.Second),
	}
}

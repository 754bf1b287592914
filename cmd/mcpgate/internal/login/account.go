// Package login signs in to upstreams with OAuth, and keeps their tokens fresh.
//
// mcp-go finds the authorization server, registers with it and runs the code
// flow. What it found is stored with the tokens, so that from then on secrets
// go only to that server, whatever the upstream comes to say.
package login

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/mcpgate/mcpgate/internal/atomicfile"
)

const fileVersion = 1

var errNoFolder = errors.New("there is no folder to keep the login in; set state_dir")

// An Account says how to sign in to one upstream.
type Account struct {
	Name, URL string // the upstream's
	StateDir  string
	// Command is what the user runs to sign in.
	Command string

	// Unattended picks the client credentials grant over the code flow.
	Unattended bool
	// ClientID is empty for a client that registers itself.
	ClientID, ClientSecret string
	// Scopes, if empty, are those that the upstream asks for.
	Scopes []string
	// Issuer, if set, is the only authorization server to deal with.
	Issuer string
	// RedirectURL is on loopback. If empty, it has any free port.
	RedirectURL string
}

// A grant is what is stored for an account. The zero grant is no login.
type grant struct {
	Version  int      `json:"version"`
	TokenURL string   `json:"token_url"`
	Resource string   `json:"resource,omitempty"`
	Scopes   []string `json:"scopes,omitempty"`

	ClientID     string `json:"client_id"`
	ClientSecret string `json:"client_secret,omitempty"` // only one that registration gave
	BasicAuth    bool   `json:"basic_auth,omitempty"`

	AccessToken  string    `json:"access_token,omitempty"`
	RefreshToken string    `json:"refresh_token,omitempty"`
	Obtained     time.Time `json:"obtained,omitzero"`
	Expires      time.Time `json:"expires,omitzero"`
}

func (g grant) usable() bool {
	return g.AccessToken != "" && (g.Expires.IsZero() || time.Now().Before(g.Expires))
}

// fresh leaves a margin, so that a token does not expire on its way.
func (g grant) fresh() bool {
	margin := min(30*time.Second, g.Expires.Sub(g.Obtained)/4)
	return g.usable() && (g.Expires.IsZero() || time.Until(g.Expires) > margin)
}

// path depends on the URL, so that a token is never sent to another
// server, and on the name, so that one server can be used as two people.
func (a Account) path() string {
	identity := fmt.Appendf(nil, "%q %q %q %q %q %t", a.Name, a.URL, a.ClientID, a.Issuer, a.Scopes, a.Unattended)
	return filepath.Join(a.StateDir, "logins", fmt.Sprintf("%x.json", sha256.Sum256(identity)))
}

func (a Account) load() (grant, error) {
	if a.StateDir == "" {
		return grant{}, nil
	}
	data, err := os.ReadFile(a.path())
	if errors.Is(err, fs.ErrNotExist) {
		return grant{}, nil
	}
	if err != nil {
		return grant{}, fmt.Errorf("cannot read the login: %w", err)
	}
	var g grant
	// The decoder's error could quote a token.
	if json.Unmarshal(data, &g) != nil || g.Version != fileVersion || g.TokenURL == "" {
		return grant{}, a.neededError("the stored login is damaged, or from a newer mcpgate")
	}
	return g, nil
}

// lock keeps every other process from changing the account's file. The lock is
// on an empty file of its own, since save replaces the other.
func (a Account) lock() (unlock func(), err error) {
	if a.StateDir == "" {
		return nil, errNoFolder
	}
	if err = os.MkdirAll(filepath.Dir(a.path()), 0o700); err == nil {
		var file *lockedfile.File
		if file, err = lockedfile.OpenFile(a.path()+".lock", os.O_RDWR|os.O_CREATE, 0o600); err == nil {
			return func() { _ = file.Close() }, nil
		}
	}
	return nil, fmt.Errorf("cannot keep the login: %w", err)
}

// save needs the lock. Readers need none, as the file changes in one step.
func (a Account) save(g grant) error {
	if a.StateDir == "" {
		return errNoFolder
	}
	g.Version = fileVersion
	data, err := json.Marshal(g)
	if err == nil {
		// It syncs: the old refresh token is spent, so the new one must survive a crash.
		err = atomicfile.Replace(a.path(), data)
	}
	if err != nil {
		return fmt.Errorf("cannot keep the login: %w", err)
	}
	return nil
}

// SignOut forgets the account's tokens, and reports whether it had any.
func (a Account) SignOut() (bool, error) {
	if _, err := os.Lstat(a.path()); a.StateDir == "" || errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	unlock, err := a.lock()
	if err != nil {
		return false, err
	}
	defer unlock()
	err = os.Remove(a.path())
	return err == nil, err
}

// A NeededError says that an upstream waits for its user to sign in.
type NeededError struct{ message string }

func (e *NeededError) Error() string { return e.message }

func (a Account) neededError(why string) error {
	return &NeededError{fmt.Sprintf("%s; run `%s`", why, a.Command)}
}

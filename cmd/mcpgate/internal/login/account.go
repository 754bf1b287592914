// Package login signs the user in to upstreams, keeps each login in a file, and
// keeps its tokens fresh. The protocol itself is in package oauth.
package login

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/mcpgate/mcpgate/internal/atomicfile"
	"github.com/mcpgate/mcpgate/internal/oauth"
)

const fileVersion = 1

var errNoFolder = errors.New("there is no folder to keep the login in; set state_dir")

// An Account says how to sign in to one upstream.
type Account struct {
	Name, URL string // the upstream's
	StateDir  string
	// Command is what the user runs to sign in.
	Command string

	// PerCaller says that the login is only for listing, as callers have their own credentials.
	PerCaller bool

	// Unattended picks the client credentials grant over the code flow.
	Unattended bool
	// ClientID is empty for a client that registers itself.
	ClientID, ClientSecret string
	// Scopes, if empty, are those that the upstream asks for.
	Scopes []string
	// Issuer, if set, is the only authorization server to deal with.
	Issuer string
	// MetadataURL and NoOfflineAccess are those of [oauth.Client].
	MetadataURL     string
	NoOfflineAccess bool
	// RedirectURL is on loopback. If empty, it has any free port.
	RedirectURL string
}

func (a Account) client() oauth.Client {
	return oauth.Client{
		URL: a.URL, ID: a.ClientID, Secret: a.ClientSecret, Scopes: a.Scopes,
		Issuer: a.Issuer, MetadataURL: a.MetadataURL, NoOfflineAccess: a.NoOfflineAccess,
	}
}

// A file is what is stored for an account.
type file struct {
	Version int `json:"version"`
	oauth.Grant
}

// path depends on the URL, so that a token is never sent to another
// server, and on the name, so that one server can be used as two people.
func (a Account) path() string {
	identity := fmt.Appendf(nil, "%q %q %q %q %q %t", a.Name, a.URL, a.ClientID, a.Issuer, a.Scopes, a.Unattended)
	if a.MetadataURL != "" {
		identity = fmt.Appendf(identity, " %q", a.MetadataURL)
	}
	return filepath.Join(a.StateDir, "logins", fmt.Sprintf("%x.json", sha256.Sum256(identity)))
}

// load returns the zero grant if there is no login.
func (a Account) load() (oauth.Grant, error) {
	if a.StateDir == "" {
		return oauth.Grant{}, nil
	}
	data, err := os.ReadFile(a.path())
	if errors.Is(err, fs.ErrNotExist) {
		return oauth.Grant{}, nil
	}
	if err != nil {
		return oauth.Grant{}, fmt.Errorf("cannot read the login: %w", err)
	}
	var g file
	// The decoder's error could quote a token.
	if json.Unmarshal(data, &g) != nil || g.Version != fileVersion || g.TokenURL == "" {
		return oauth.Grant{}, a.neededError("the stored login is damaged, or from a newer mcpgate")
	}
	return g.Grant, nil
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
func (a Account) save(g oauth.Grant) error {
	if a.StateDir == "" {
		return errNoFolder
	}
	data, err := json.Marshal(file{fileVersion, g})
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

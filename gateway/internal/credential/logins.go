package credential

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/internal/auth"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/oauth"
)

const (
	// lease outlasts a refresh and the storing of its result.
	lease = 2 * oauth.RequestTimeout
	// leasePoll is how often a request looks whether another's refresh has ended.
	leasePoll = 25 * time.Millisecond
)

// Logins are the logins of one upstream's callers. They live only in the ledger,
// so a sign-in, a refresh or a revocation holds on every replica at once.
type Logins struct {
	// Client is mcpgate as the upstream's OAuth client.
	Client oauth.Client
	// Upstream is the upstream's name, and PublicURL the gateway's MCP endpoint.
	Upstream, PublicURL string
	Vault               *Vault
	Log                 *slog.Logger

	account string
	rows    *ledger.Logins
}

// A login is a row of the ledger, decrypted.
type login struct {
	ledger.Login
	loginBody
}

// A loginBody is what a login's row holds encrypted.
type loginBody struct {
	oauth.Grant
	// Failure is why the last refresh failed. No replica tries again before RetryAt.
	Failure string    `json:"failure,omitempty"`
	RetryAt time.Time `json:"retry_at,omitzero"`
}

func newLogins(cfg Config, upstream string, l *ledger.Ledger, log *slog.Logger) (*Logins, error) {
	if l == nil {
		return nil, errors.New("a login for each caller needs a ledger; set state_dir or ledger")
	}
	if auth.CheckSecure(cfg.PublicURL) != nil {
		return nil, errors.New("a login for each caller needs a public_url that browsers can reach, on HTTPS or on loopback")
	}
	vault, err := newVault(cfg.LoginKey, l.Sessions)
	if err != nil {
		return nil, err
	}
	c := cfg.Client
	// It depends on the URL, so that a token is never sent to another server.
	account := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q %q", upstream, c.URL, c.ID, c.Issuer, c.MetadataURL, c.Scopes))
	return &Logins{Client: c, Upstream: upstream, PublicURL: cfg.PublicURL, Vault: vault, Log: log, account: fmt.Sprintf("%x", account), rows: l.Logins}, nil
}

// URL returns the public address of one of the gateway's pages.
func (ls *Logins) URL(path string) string { return strings.TrimSuffix(ls.PublicURL, "/mcp") + path }

// label binds a body to its row, so that it cannot be moved to another caller's.
func (ls *Logins) label(l ledger.Login) string {
	return fmt.Sprintf("login %q %q %q", ls.account, l.Owner, l.ID)
}

// read returns a refusal if the owner has no login.
func (ls *Logins) read(ctx context.Context, owner string) (l login, err error) {
	if owner == "" {
		return l, refuse(ruleMissing, "Each caller signs in to %q as themselves, and this caller has not proved a name. The client must connect over HTTP, with a token.", ls.Upstream)
	}
	l.Login, err = ls.rows.Get(ctx, ls.account, owner)
	switch {
	case err != nil:
		return l, ls.ledgerFailed(ctx, err)
	case l.ID == "":
		return l, refuse(ruleLogin, "The user has not signed in to %q.", ls.Upstream)
	case ls.Vault.decrypt(ls.label(l.Login), l.Body, &l.loginBody) != nil:
		ls.Log.Warn("a caller's login was stored under another login_key, or is damaged", "caller", l.Caller)
		return l, refuse(ruleLogin, "The user's login to %q can no longer be read.", ls.Upstream)
	}
	return l, nil
}

func (ls *Logins) ledgerFailed(ctx context.Context, err error) error {
	if ctx.Err() == nil {
		ls.Log.Error("cannot use the ledger for a caller's login", "error", err)
	}
	return unavailable("the ledger, which has the caller's login, cannot be used; the gateway's log says why")
}

// current returns an owner's login with an access token other than the refused
// one. A server may take a refresh token only once, and revoke the login if it
// sees one twice, so only the holder of the ledger's lease refreshes.
func (ls *Logins) current(ctx context.Context, owner, refused string) (login, error) {
	for {
		l, err := ls.read(ctx, owner)
		usable, paused := l.Usable() && l.AccessToken != refused, time.Now().Before(l.RetryAt)
		switch {
		case err != nil, usable && (l.Fresh() || l.RefreshToken == "" || paused):
			return l, err
		case l.RefreshToken == "":
			return l, ls.expired()
		case paused:
			return l, unavailable("%s", l.Failure)
		}
		switch leased, err := ls.rows.Lease(ctx, l.Login, lease); {
		case leased && err == nil:
			renewed, err := ls.refresh(context.WithoutCancel(ctx), l)
			if err != nil && usable && !IsRefusal(err) {
				return l, nil
			}
			return renewed, err
		case usable:
			return l, nil
		case err != nil:
			return l, ls.ledgerFailed(ctx, err)
		}
		if err := sleep(ctx, leasePoll); err != nil {
			return l, err
		}
	}
}

// refresh needs the lease, and ends it. To give up midway would lose the new refresh token.
func (ls *Logins) refresh(ctx context.Context, l login) (login, error) {
	ctx, cancel := context.WithTimeout(ctx, lease)
	defer cancel()
	g, err := ls.Client.Refresh(ctx, l.Grant)
	switch refusal := oauth.Refusal(err); {
	case err == nil:
		l.loginBody = loginBody{Grant: g}
	// A wrong client_secret in the configuration must not cost everyone their login.
	case refusal == nil || ls.Client.Secret != "" && (refusal.Code == "invalid_client" || refusal.Code == "incorrect_client_credentials"):
		l.Failure, l.RetryAt = "cannot renew the caller's login: "+err.Error(), time.Now().Add(oauth.Pause(err))
		err = unavailable("%s", l.Failure)
	default:
		ls.Log.Info("a caller's login has expired", "caller", l.Caller, "error", err)
		ls.store(ctx, l, func() error { return ls.rows.Delete(ctx, l.ID) })
		return l, ls.expired()
	}
	ls.store(ctx, l, func() error { return ls.rows.Update(ctx, l.ID, ls.Vault.encrypt(ls.label(l.Login), l.loginBody)) })
	return l, err
}

// store tries a write for as long as the lease lasts.
func (ls *Logins) store(ctx context.Context, l login, write func() error) {
	err := write()
	for err != nil && sleep(ctx, time.Second) == nil {
		err = write()
	}
	if err != nil {
		ls.Log.Error("cannot store a refreshed login, so its caller may have to sign in again", "caller", l.Caller, "error", err)
	}
}

func (ls *Logins) expired() error {
	return refuse(ruleLogin, "The user's login to %q has expired.", ls.Upstream)
}

// Scopes returns those that an owner's login was asked for, if they have one.
func (ls *Logins) Scopes(ctx context.Context, owner string) []string {
	l, _ := ls.read(ctx, owner)
	return l.Scopes
}

// Save stores the login that a link has led to.
func (ls *Logins) Save(ctx context.Context, link Link, g oauth.Grant) error {
	row := ledger.Login{ID: rand.Text(), Account: ls.account, Owner: link.Owner, Upstream: ls.Upstream, Caller: link.Caller, Created: time.Now()}
	row.Body = ls.Vault.encrypt(ls.label(row), loginBody{Grant: g})
	return ls.rows.Put(ctx, row)
}

// SignOut deletes an owner's login, if they have one.
func (ls *Logins) SignOut(ctx context.Context, owner string) error {
	row, err := ls.rows.Get(ctx, ls.account, owner)
	if err != nil || row.ID == "" {
		return err
	}
	return ls.rows.Delete(ctx, row.ID)
}

// IDs returns the ids of the logins that exist now.
func (ls *Logins) IDs(ctx context.Context) (map[string]bool, error) {
	rows, err := ls.rows.List(ctx)
	ids := make(map[string]bool, len(rows))
	for _, row := range rows {
		ids[row.ID] = true
	}
	return ids, err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return unavailable("%w", context.Cause(ctx))
	}
}

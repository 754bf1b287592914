// Package credential gives each caller a credential of their own for an upstream:
// a header that they sent, a token exchanged for their JWT, or their own login.
// A caller who has none is refused, and there is nothing to fall back to.
package credential

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/oauth"
	"github.com/mcpgate/mcpgate/internal/redact"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/upstreams"
)

// The values of [Config.Grant], beside none.
const (
	TokenExchange     = "token_exchange"
	AuthorizationCode = "authorization_code"
)

// Config is a gateway.PerCaller, which documents it, with what that needs of the gateway's settings.
type Config struct {
	Headers     map[string]string
	Grant       string
	Client      oauth.Client
	Audience    string
	MaxSessions int
	IdleTimeout time.Duration

	// LoginKey and PublicURL are set only for logins.
	LoginKey, PublicURL string
}

// A Source finds the credentials of one upstream's callers. A nil Source is that
// of an upstream whose callers share one credential.
type Source struct {
	upstream string
	origin   *url.URL // the only one that gets a credential
	next     http.RoundTripper
	headers  []headerTemplate
	// namesCredential says that the upstream has a grant, or a header that is named like a credential.
	namesCredential bool
	// At most one of these is set.
	exchanger *exchanger
	logins    *Logins
}

// New returns the source for an upstream, or says what its configuration lacks. The ledger may be nil.
func New(cfg Config, upstream upstreams.Config, l *ledger.Ledger, log *slog.Logger) (*Source, error) {
	origin, err := url.Parse(upstream.URL)
	if err != nil || origin.Host == "" {
		return nil, errors.New("callers can have credentials of their own only for an upstream with a url")
	}
	s := &Source{upstream: upstream.Name, origin: origin, next: upstream.RoundTripper}
	if s.next == nil {
		s.next = wire.NewHTTPTransport()
	}
	if s.headers, err = parseHeaders(cfg.Headers); err != nil {
		return nil, err
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(upstream.Headers)), maps.Keys(cfg.Headers))
	for _, t := range s.headers {
		names = append(names, t.inbound...)
	}
	s.namesCredential = cfg.Grant != "" || slices.ContainsFunc(names, redact.IsSecretHeader)
	switch cfg.Grant {
	case TokenExchange:
		s.exchanger, err = newExchanger(cfg)
	case AuthorizationCode:
		s.logins, err = newLogins(cfg, upstream.Name, l, log.With("upstream", upstream.Name))
	case "":
		if len(s.headers) == 0 {
			err = errors.New("PerCaller needs Headers or a Grant")
		}
	default:
		err = fmt.Errorf("the grant is %q; choose from %s and %s", cfg.Grant, TokenExchange, AuthorizationCode)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Logins returns nil unless callers sign in to the upstream.
func (s *Source) Logins() *Logins {
	if s == nil {
		return nil
	}
	return s.logins
}

// Close closes the connections that the callers' transports share.
func (s *Source) Close() {
	if s != nil {
		(&http.Client{Transport: s.next}).CloseIdleConnections()
	}
}

// A Credential is what one request is to be sent with.
type Credential struct {
	// ID is the same for two requests only if they may share a session with the
	// upstream. It outlasts the renewal of a token, and gives no secret away.
	ID string

	source  *Source
	header  http.Header
	inbound []inboundValue // what went into header
	subject subject        // for a token exchange
	login   login          // for a login
}

// LoginID returns the ledger's id for the credential's login, or "".
func (c *Credential) LoginID() string { return c.login.ID }

// For returns a caller's credential. known may be one that was found earlier for
// the same request. An error matches [upstreams.ErrNotSent].
func (s *Source) For(ctx context.Context, p *peer.Peer, known *Credential) (c *Credential, err error) {
	if known != nil && known.source == s {
		return known, nil
	}
	c = &Credential{source: s, inbound: s.inboundValues(p)}
	if c.header, err = s.fillHeaders(p); err != nil {
		return nil, err
	}
	switch {
	case s.exchanger != nil:
		c.subject, err = subjectOf(p)
	case s.logins != nil:
		c.login, err = s.logins.current(ctx, ownerOf(p), "")
	}
	if err != nil {
		return nil, err
	}
	c.ID = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", cmp.Or(ownerOf(p), p.Name), c.header, c.subject.rights, c.login.ID)))
	return c, nil
}

// ownerOf returns "" for a caller who was not authenticated over HTTP.
func ownerOf(p *peer.Peer) string {
	if p.Request == nil {
		return ""
	}
	return p.Request.Owner.ID
}

// headerOf returns nil for a caller who did not come over HTTP, or is no longer known.
func headerOf(p *peer.Peer) http.Header {
	if p == nil || p.Request == nil {
		return nil
	}
	return p.Request.Header
}

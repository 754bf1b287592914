// Package auth decides who an HTTP request is from: the holder of one of the
// ledger's tokens, or of a JWT from an OIDC issuer.
//
// Authentication is on once there is an issuer or has ever been a token. While
// the ledger cannot say whether there has, every request is refused.
package auth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpgate/mcpgate/internal/endpoint"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// recheckEvery is how soon a stream ends after its credential does.
const recheckEvery = time.Second

// An Identity is who a request is from. It is zero while authentication is off.
type Identity struct {
	Name   string
	Groups []string
	Claims json.RawMessage
	// Owner tells apart two credentials that give the same name.
	Owner    string
	operator bool
}

// Config is the part of a [Gate] that can change while it runs.
type Config struct {
	OIDC *OIDC
	// PublicURL is the MCP endpoint as clients reach it, if not as we see it.
	PublicURL string
	// Required turns authentication on even if the ledger has no token.
	Required bool
}

// A Gate is the middleware that authenticates HTTP requests.
type Gate struct {
	log      *slog.Logger
	tokens   *cache[tokenTable]
	settings atomic.Pointer[settings]
	// on never goes back to false, so that neither an emptied ledger nor a mistake
	// in a reloaded configuration turns authentication off.
	on atomic.Bool
}

type settings struct {
	publicURL string
	issuer    *issuer // or nil
}

// New returns a gate. It reads neither the tokens nor the issuer yet.
func New(cfg Config, tokens func(context.Context) ([]ledger.Token, error), log *slog.Logger) (*Gate, error) {
	g := &Gate{log: log}
	g.tokens = newCache(func(ctx context.Context, _ tokenTable) (tokenTable, error) { return g.indexTokens(tokens(ctx)) })
	g.settings.Store(&settings{})
	return g, g.Configure(cfg)
}

// Configure puts cfg in force, or returns an error and changes nothing.
func (g *Gate) Configure(cfg Config) (err error) {
	if u, err := url.Parse(cfg.PublicURL); cfg.PublicURL != "" && (err != nil || u.Host == "") {
		return errors.New("the public URL must look like https://HOST/mcp")
	}
	next := &settings{publicURL: cfg.PublicURL}
	if cfg.OIDC != nil {
		oidc := *cfg.OIDC
		oidc.Audience = cmp.Or(oidc.Audience, cfg.PublicURL)
		if next.issuer, err = newIssuer(oidc, g.log); err != nil {
			return err
		}
		if old := g.settings.Load().issuer; old != nil && old.Issuer == oidc.Issuer {
			next.issuer.keys = old.keys // It may be down just now.
		}
	}
	g.settings.Store(next)
	if cfg.Required || cfg.OIDC != nil {
		g.on.Store(true)
	}
	return nil
}

// Ready reports whether the gate can authenticate requests.
func (g *Gate) Ready(ctx context.Context) bool { return g.currentTokens(ctx).err == nil }

func (g *Gate) currentTokens(ctx context.Context) cached[tokenTable] {
	return g.tokens.since(ctx, time.Now().Add(-tokenTTL))
}

func (g *Gate) identify(ctx context.Context, credential, upstreamPath string) (Identity, *refusal) {
	tokens, issuer := g.currentTokens(ctx), g.settings.Load().issuer
	switch {
	case tokens.err != nil:
		return Identity{}, unavailable("the ledger cannot be read, so nobody can be let in; the gateway's log says why")
	case !g.on.Load():
		return Identity{}, nil
	case credential == "":
		return Identity{}, &refusal{http.StatusUnauthorized, "", "send the header Authorization: Bearer TOKEN; `mcpgate token create NAME` makes a token"}
	case issuer == nil || strings.HasPrefix(credential, tokenPrefix):
		return tokens.value.identify(credential)
	}
	who, refused := issuer.verify(ctx, credential, upstreamPath)
	// Rules, records and replays go by name, and at some issuers people pick theirs.
	if refused == nil && tokens.value.hasName(who.Name) {
		return Identity{}, invalid("the name in the JWT belongs to one of mcpgate's own tokens")
	}
	return who, refused
}

// Identify says whose a credential is, as [Gate.Callers] would. It is for a page
// that must know which caller is at a browser.
func (g *Gate) Identify(ctx context.Context, credential string) (Identity, error) {
	who, refused := g.identify(ctx, credential, "")
	switch {
	case refused != nil:
		return Identity{}, errors.New(refused.reason)
	case who.Owner == "":
		return Identity{}, errors.New("this gateway does not authenticate its callers")
	}
	return who, nil
}

// OIDC returns the issuer's settings with their defaults, or nil if there is no issuer.
func (g *Gate) OIDC() *OIDC {
	if issuer := g.settings.Load().issuer; issuer != nil {
		return new(issuer.OIDC)
	}
	return nil
}

// Callers lets through the requests of known callers, each with an
// [endpoint.Owner] that holds its [Identity].
func (g *Gate) Callers(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodOptions { // A browser sends no credentials with it.
			w.WriteHeader(http.StatusNoContent)
			return
		}
		credential := Bearer(r.Header)
		who, refused := g.identify(r.Context(), credential, upstreamPath(r))
		if refused != nil {
			g.refuse(w, r, refused)
			return
		}
		ctx := r.Context()
		if who.Owner != "" {
			ctx = endpoint.WithOwner(ctx, endpoint.Owner{ID: who.Owner, Identity: who})
		}
		// A call that was accepted may finish, but a stream could go on for ever.
		if r.Method == http.MethodGet || r.Header.Get(wire.HeaderMethod) == wire.MethodListen {
			var stop func()
			ctx, stop = g.whileValid(ctx, credential, upstreamPath(r))
			defer stop()
		}
		if ctx != r.Context() {
			r = r.WithContext(ctx)
		}
		next.ServeHTTP(w, r)
	})
}

// whileValid returns a context that ends when the credential stops working.
func (g *Gate) whileValid(ctx context.Context, credential, upstreamPath string) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		defer cancel()
		for ticks := time.Tick(recheckEvery); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			if _, refused := g.identify(ctx, credential, upstreamPath); refused != nil {
				return
			}
		}
	})
	return ctx, func() {
		cancel()
		watching.Wait()
	}
}

// Operators lets through only operators, once authentication is on. A browser
// gives the token as the password of HTTP Basic. [Gate.Callers] does not take
// that form, which a browser would also send for another site's page.
func (g *Gate) Operators(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		credential := Bearer(r.Header)
		if user, password, ok := r.BasicAuth(); ok {
			credential = cmp.Or(password, user)
		}
		who, refused := g.identify(r.Context(), credential, "")
		if refused == nil && who.Owner != "" && !who.operator {
			refused = &refusal{http.StatusForbidden, "insufficient_scope", "the token is not an operator's"}
			if _, _, inBrowser := r.BasicAuth(); inBrowser {
				refused = invalid(refused.reason) // On a 403, it would never ask again.
			}
		}
		if refused == nil {
			next.ServeHTTP(w, r)
			return
		}
		g.logRefusal(r, refused)
		text := refused.reason
		if refused.status != http.StatusServiceUnavailable {
			w.Header().Add("WWW-Authenticate", `Basic realm="mcpgate: give an operator's token as the password", charset="UTF-8"`)
			w.Header().Add("WWW-Authenticate", `Bearer realm="mcpgate"`)
			text = "MCP clients connect to /mcp. This page needs an operator's token, as a bearer token or a password; " +
				"`mcpgate token create NAME --operator` makes one."
			if credential != "" {
				text = "Refused: " + refused.reason + ".\n" + text
			}
		}
		http.Error(w, text, refused.status)
	})
}

// Bearer returns the token in a request's Authorization header, or "".
func Bearer(header http.Header) string {
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

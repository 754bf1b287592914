package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/internal/auth"
	"github.com/mcpgate/mcpgate/internal/ledger"
)

// listenSecurely listens on any address that the configuration protects.
func listenSecurely(ctx context.Context, cfg *config.Config, log *slog.Logger) (net.Listener, error) {
	secure, err := serverTLS(cfg, log)
	if err != nil {
		return nil, err
	}
	if err := checkExposure(ctx, cfg, log); err != nil {
		return nil, err
	}
	listener, err := bind(cfg.Listen)
	if err != nil || secure == nil {
		return listener, err
	}
	return tlsListener{tls.NewListener(listener, secure)}, nil
}

type tlsListener struct{ net.Listener }

// checkExposure refuses to serve other machines without authentication.
func checkExposure(ctx context.Context, cfg *config.Config, log *slog.Logger) error {
	a := cfg.Auth()
	if a.Required && a.OIDC == nil {
		tokens, _, err := readTokens(ctx, cfg)
		if err != nil {
			return fmt.Errorf("cannot tell whether there is authentication: %w", err)
		}
		if len(tokens) == 0 {
			key, address := "listen", string(cfg.Listen)
			if cfg.Listen.IsLoopback() {
				key, address = "public_url", a.PublicURL
			}
			return cfg.Errorf(key, "%s is not a loopback address, and there is no authentication; "+
				"run `mcpgate token create NAME` with this configuration, or give it an oidc issuer", address)
		}
	}
	if !cfg.Listen.IsLoopback() && cfg.TLSCert == "" && !strings.HasPrefix(a.PublicURL, "https:") {
		log.Warn("tokens will cross the network in the clear; set tls_cert and tls_key, or an https public_url if a proxy does TLS")
	}
	return nil
}

// consoleGate asks for the same operator as a gateway on this ledger would.
func consoleGate(cfg *config.Config, log *slog.Logger) (*auth.Gate, error) {
	a := cfg.Auth()
	return auth.New(auth.Config{OIDC: (*auth.OIDC)(a.OIDC), PublicURL: a.PublicURL}, func(ctx context.Context) ([]ledger.Token, error) {
		tokens, _, err := readTokens(ctx, cfg)
		return tokens, err
	}, log)
}

// readTokens makes no ledger. where names the one that it looked for.
func readTokens(ctx context.Context, cfg *config.Config) (_ []ledger.Token, where string, _ error) {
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

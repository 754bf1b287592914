package httpserver

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/tokens"
	"github.com/mcpgate/mcpgate/internal/auth"
	"github.com/mcpgate/mcpgate/internal/ledger"
)

// checkExposure refuses to serve other machines without authentication.
func checkExposure(ctx context.Context, cfg *config.Config, log *slog.Logger) error {
	if err := cfg.CheckState(); err != nil {
		return err
	}
	a := cfg.Auth()
	if a.Required && a.OIDC == nil {
		all, _, err := tokens.Read(ctx, cfg)
		if err != nil {
			return fmt.Errorf("cannot tell whether there is authentication: %w", err)
		}
		if len(all) == 0 {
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

// OperatorGate asks for the same operator as a gateway on this ledger would.
func OperatorGate(cfg *config.Config, log *slog.Logger) (*auth.Gate, error) {
	a := cfg.Auth()
	return auth.New(auth.Config{OIDC: (*auth.OIDC)(a.OIDC), PublicURL: a.PublicURL}, func(ctx context.Context) ([]ledger.Token, error) {
		all, _, err := tokens.Read(ctx, cfg)
		return all, err
	}, log)
}

package httpserver

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
	"github.com/mcpgate/mcpgate/internal/filewatch"
)

// serverTLS returns nil if the configuration asks for no TLS.
func serverTLS(cfg *config.Config, log *slog.Logger) (*tls.Config, error) {
	switch {
	case cfg.TLSCert == "" && cfg.TLSKey == "":
		return nil, nil
	case cfg.TLSKey == "":
		return nil, cfg.Errorf("tls_cert", "a certificate needs its private key; set tls_key too")
	case cfg.TLSCert == "":
		return nil, cfg.Errorf("tls_key", "a private key needs its certificate; set tls_cert too")
	}
	c := &certificate{certFile: string(cfg.TLSCert), keyFile: string(cfg.TLSKey), log: log}
	c.files = filewatch.New(c.certFile, c.keyFile)
	if err := c.load(); err != nil {
		return nil, cfg.Errorf("tls_cert", "cannot use the certificate with its key: %v", err)
	}
	// With HTTP/2, a client's many streams share one connection.
	return &tls.Config{GetCertificate: c.get, NextProtos: []string{"h2", "http/1.1"}}, nil
}

// A certificate is read again when its files change, so that a renewal needs no restart.
type certificate struct {
	certFile, keyFile string
	log               *slog.Logger

	mu    sync.Mutex
	pair  *tls.Certificate
	files *filewatch.Files
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.files.Changed() {
		if err := c.load(); err != nil {
			c.log.Warn("keeping the old certificate, since the new one cannot be used yet", "error", err)
		}
	}
	return c.pair, nil
}

func (c *certificate) load() error {
	cert, certErr := userfile.Open(c.certFile)
	key, keyErr := userfile.Open(c.keyFile)
	if err := errors.Join(certErr, keyErr); err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(cert.Text, key.Text)
	if err != nil {
		return fmt.Errorf("%w; both must be PEM, and the key not encrypted", err)
	}
	c.pair = &pair
	return nil
}

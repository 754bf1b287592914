package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/mcpgate/mcpgate/internal/loopback"
)

const (
	// keysTTL bounds how long a key works after the issuer withdraws it.
	keysTTL = 5 * time.Minute
	// keysMaxAge is how long the keys are used while the issuer cannot be reached.
	keysMaxAge = time.Hour
	// minRefetchInterval limits the fetches that unknown keys cause.
	minRefetchInterval = time.Second
)

// A keySet is an issuer's public keys.
type keySet struct {
	keys    []jose.JSONWebKey
	fetched time.Time
}

func (s keySet) verify(token *jose.JSONWebSignature) (payload []byte, ok bool) {
	if time.Since(s.fetched) > keysMaxAge {
		return nil, false
	}
	header := token.Signatures[0].Header
	for _, key := range s.keys {
		if header.KeyID != "" && header.KeyID != key.KeyID || key.Algorithm != "" && key.Algorithm != header.Algorithm {
			continue
		}
		if payload, err := token.Verify(key); err == nil {
			return payload, true
		}
	}
	return nil, false
}

// signedPayload returns what a token says, if one of the issuer's keys signed it.
func (i *issuer) signedPayload(ctx context.Context, token *jose.JSONWebSignature) ([]byte, *refusal) {
	arrived := time.Now()
	known := i.keys.since(ctx, arrived.Add(-keysTTL))
	if payload, ok := known.value.verify(token); ok {
		return payload, nil
	}
	if known.began.Before(arrived) {
		// The key may be new. Waiting, not refusing, keeps a flood of forged
		// tokens from shutting out the first real one after a rotation.
		select {
		case <-time.After(time.Until(known.began.Add(minRefetchInterval))):
		case <-ctx.Done():
			return nil, unavailable("the request ended")
		}
		known = i.keys.since(ctx, arrived)
		if payload, ok := known.value.verify(token); ok {
			return payload, nil
		}
	}
	if known.err != nil {
		return nil, unavailable("the issuer's keys cannot be fetched")
	}
	return nil, invalid("the token is not signed by the issuer")
}

func (i *issuer) loadKeys(ctx context.Context, previous keySet) (keySet, error) {
	keys, err := i.fetchKeys(ctx)
	if err != nil {
		i.log.Error("cannot fetch the issuer's keys", "issuer", i.Issuer, "error", err)
		return previous, err
	}
	return keySet{keys, time.Now()}, nil
}

func (i *issuer) fetchKeys(ctx context.Context) ([]jose.JSONWebKey, error) {
	var metadata struct {
		Issuer string `json:"issuer"`
		Keys   string `json:"jwks_uri"`
	}
	err := i.get(ctx, strings.TrimSuffix(i.Issuer, "/")+"/.well-known/openid-configuration", &metadata)
	if err != nil && i.get(ctx, wellKnown(i.Issuer, "/.well-known/oauth-authorization-server"), &metadata) != nil {
		return nil, err
	}
	if metadata.Issuer != i.Issuer {
		return nil, fmt.Errorf("it calls itself %.200q; the configuration must name it exactly so", metadata.Issuer)
	}
	if err := CheckSecure(metadata.Keys); err != nil {
		return nil, fmt.Errorf("its jwks_uri %w", err)
	}
	var published struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if err := i.get(ctx, metadata.Keys, &published); err != nil {
		return nil, err
	}
	var keys []jose.JSONWebKey
	for _, raw := range published.Keys {
		// A key of a kind that we do not know is skipped.
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) == nil && key.IsPublic() && key.Use != "enc" {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func (i *issuer) get(ctx context.Context, address string, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	request.Close = true // The next fetch is minutes away.
	response, err := i.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered HTTP %d", address, response.StatusCode)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(into); err != nil {
		return fmt.Errorf("cannot read %s: %w", address, err)
	}
	return nil
}

func secureRedirect(next *http.Request, via []*http.Request) error {
	if len(via) > 5 || CheckSecure(next.URL.String()) != nil {
		return http.ErrUseLastResponse
	}
	return nil
}

// CheckSecure refuses an address from which keys could be changed on their way.
// The error continues a sentence about the address.
func CheckSecure(address string) error {
	u, err := url.Parse(address)
	if err == nil && u.Host != "" && u.User == nil && (u.Scheme == "https" || u.Scheme == "http" && loopback.Host(u.Hostname())) {
		return nil
	}
	return errors.New("must look like https://HOST/PATH, or http:// on loopback")
}

// wellKnown puts prefix between the host and the path of an address.
func wellKnown(address, prefix string) string {
	u, err := url.Parse(address)
	if err != nil {
		return prefix
	}
	return u.Scheme + "://" + u.Host + prefix + strings.TrimSuffix(u.EscapedPath(), "/")
}

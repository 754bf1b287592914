// Package authtest runs an OIDC issuer on loopback, for tests.
package authtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// Audience is that of the issuer's tokens, unless a test says otherwise.
const Audience = "https://gateway.example/mcp"

// Claims are laid over those of a valid token for "alice". Nil removes one.
type Claims map[string]any

// An Issuer publishes one key at a time, and signs with it.
type Issuer struct {
	URL     string
	Fetches atomic.Int32 // of its keys
	Down    atomic.Bool

	t   testing.TB
	mu  sync.Mutex
	key jose.JSONWebKey
}

// NewIssuer starts an issuer that stops with the test.
func NewIssuer(t testing.TB) *Issuer {
	i := &Issuer{t: t}
	i.Rotate()
	server := httptest.NewServer(i)
	t.Cleanup(server.Close)
	i.URL = server.URL
	return i
}

func (i *Issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case i.Down.Load():
		http.Error(w, "down", http.StatusBadGateway)
	case r.URL.Path == "/.well-known/openid-configuration":
		_ = json.NewEncoder(w).Encode(Claims{"issuer": i.URL, "jwks_uri": i.URL + "/keys"})
	case r.URL.Path == "/keys":
		i.Fetches.Add(1)
		key := i.current()
		_ = json.NewEncoder(w).Encode(Claims{"keys": []any{Claims{"kty": "of the future"}, key.Public()}})
	default:
		http.NotFound(w, r)
	}
}

// Rotate withdraws the key for a new one.
func (i *Issuer) Rotate() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	i.check(err)
	i.mu.Lock()
	defer i.mu.Unlock()
	i.key = jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: string(jose.ES256), Use: "sig"}
}

func (i *Issuer) current() jose.JSONWebKey {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.key
}

// Sign returns a JWT.
func (i *Issuer) Sign(claims Claims) string {
	return i.SignWith(jose.SigningKey{Algorithm: jose.ES256, Key: i.current()}, claims)
}

// SignWith returns a JWT that some other key signed.
func (i *Issuer) SignWith(key jose.SigningKey, claims Claims) string {
	signer, err := jose.NewSigner(key, nil)
	i.check(err)
	signed, err := signer.Sign(i.payload(claims))
	i.check(err)
	token, err := signed.CompactSerialize()
	i.check(err)
	return token
}

// Unsigned returns a JWT whose algorithm is "none".
func (i *Issuer) Unsigned(claims Claims) string {
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"none"}`)) + "." + encode(i.payload(claims)) + "."
}

func (i *Issuer) payload(claims Claims) []byte {
	all := Claims{"iss": i.URL, "aud": Audience, "sub": "alice", "exp": time.Now().Add(24 * time.Hour).Unix()}
	maps.Copy(all, claims)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	payload, err := json.Marshal(all)
	i.check(err)
	return payload
}

func (i *Issuer) check(err error) {
	if err != nil {
		i.t.Fatal(err)
	}
}

package credential

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/internal/ledger"
)

// minKeyLength is that of 128 random bits in hexadecimal.
const minKeyLength = 32

// A Vault encrypts what logins keep in the ledger, with AES-256-GCM under the operator's key.
type Vault struct {
	aead   cipher.AEAD
	values *ledger.Sessions
}

func newVault(secret string, values *ledger.Sessions) (*Vault, error) {
	secret = strings.TrimSpace(secret) // One that was read from a file ends in a newline.
	if len(secret) < minKeyLength {
		return nil, fmt.Errorf("a login for each caller needs a key of %d characters or more, to encrypt the tokens with; "+
			"set MCPGATE_LOGIN_KEY to the output of `openssl rand -base64 32`, the same on every replica", minKeyLength)
	}
	key, err := hkdf.Key(sha256.New, []byte(secret), nil, "mcpgate logins 1", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &Vault{aead, values}, err
}

// encrypt returns a value's JSON in a form that decrypts only with the same label.
func (v *Vault) encrypt(label string, value any) []byte {
	data, _ := json.Marshal(value) // It has only text, flags and times.
	return v.aead.Seal(nil, nil, data, []byte(label))
}

func (v *Vault) decrypt(label string, encrypted []byte, into any) error {
	data, err := v.aead.Open(nil, nil, encrypted, []byte(label))
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// Put keeps a value for a time.
func (v *Vault) Put(ctx context.Context, key ledger.SessionKey, value any, lifetime time.Duration) error {
	return v.values.Put(ctx, key, v.encrypt(fmt.Sprintf("%q", key), value), time.Now().Add(lifetime))
}

// Get reads a value. One that has expired, or was kept under another key, is not found.
func (v *Vault) Get(ctx context.Context, key ledger.SessionKey, into any) (found bool, _ error) {
	encrypted, err := v.values.Get(ctx, key)
	return err == nil && v.decrypt(fmt.Sprintf("%q", key), encrypted, into) == nil, err
}

// Take is [Vault.Get], and removes the value. Of concurrent callers, one finds it.
func (v *Vault) Take(ctx context.Context, key ledger.SessionKey, into any) (found bool, _ error) {
	encrypted, err := v.values.Take(ctx, key)
	return err == nil && v.decrypt(fmt.Sprintf("%q", key), encrypted, into) == nil, err
}

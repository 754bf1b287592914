package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/mcpgate/mcpgate/internal/ledger"
)

// tokenTTL is how long a gate trusts what it has read of the tokens. [Create] and
// [Revoke] wait as long before they return. So a change holds on every gateway
// by the time it is reported, and yet a request does not cost a query.
const tokenTTL = 250 * time.Millisecond

// tokenPrefix lets scanners and redaction recognize a token.
const tokenPrefix = "mcpgate_"

// Create stores t under a new secret, which it returns and does not keep.
func Create(ctx context.Context, l *ledger.Ledger, t ledger.Token) (string, error) {
	secret := tokenPrefix + rand.Text()
	t.Hash = hash(secret)
	if err := l.Tokens.Add(ctx, t); err != nil {
		return "", err
	}
	time.Sleep(tokenTTL)
	return secret, nil
}

// Revoke ends the token of a name.
func Revoke(ctx context.Context, l *ledger.Ledger, name string) error {
	if err := l.Tokens.Revoke(ctx, name); err != nil {
		return err
	}
	time.Sleep(tokenTTL)
	return nil
}

// hash needs no salt or slowness, since a secret has 128 random bits. Nor does
// the time that a look-up by hash takes say anything about a secret.
func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// A tokenTable is the ledger's tokens at one moment.
type tokenTable struct {
	byHash map[string]ledger.Token
	byName map[string]ledger.Token // those not revoked
}

func (g *Gate) indexTokens(tokens []ledger.Token, err error) (tokenTable, error) {
	if err != nil {
		if g.tokens.last.Load().err == nil {
			g.log.Error("refusing every HTTP request until the tokens can be read", "error", err)
		}
		return tokenTable{}, err
	}
	table := tokenTable{make(map[string]ledger.Token, len(tokens)), make(map[string]ledger.Token, len(tokens))}
	for _, t := range tokens {
		table.byHash[t.Hash] = t
		if t.Revoked.IsZero() {
			table.byName[t.Name] = t
		}
	}
	if len(tokens) > 0 {
		g.on.Store(true)
	}
	return table, nil
}

func (table tokenTable) identify(secret string) (Identity, *refusal) {
	switch t, known := table.byHash[hash(secret)]; {
	case !known:
		return Identity{}, invalid("the token is not one of this gateway's")
	case t.Expired():
		return Identity{}, invalid("the token has expired")
	case !t.Revoked.IsZero():
		return Identity{}, invalid("the token has been revoked")
	default:
		return Identity{Name: t.Name, Groups: t.Groups, Owner: t.Hash, operator: t.Operator}, nil
	}
}

func (table tokenTable) hasName(name string) bool {
	t, ok := table.byName[name]
	return ok && !t.Expired()
}

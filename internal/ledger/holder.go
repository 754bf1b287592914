package ledger

import (
	"context"
	"database/sql"
	"time"
)

// revocationDelay is more than a gateway takes to learn that a token is revoked.
const revocationDelay = time.Second

// storedByName returns the hash of a key that an earlier mcpgate stored under
// the caller's name alone, or "" if there is none or another holder of the name
// made that call. The call was the token's that had the name at its time, and if
// none had, a JWT's.
func (k *Keys) storedByName(ctx context.Context, key Key) (string, error) {
	if key.Holder == "" {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	holder := key.Holder
	key.Holder = ""
	hash, at := key.hash(), int64(0)
	// If the call's record is pruned, the last renewal of its lease gives the time.
	err := k.db.each(ctx, `SELECT COALESCE((SELECT MIN(at) FROM calls WHERE id = call_id), lease_until - $3)
		FROM idempotency_keys WHERE hash = $1 AND expires >= $2`,
		[]any{hash, time.Now().UnixMicro(), defaultLease.Microseconds()}, func(rows *sql.Rows) error { return rows.Scan(&at) })
	if err != nil || at == 0 {
		return "", err
	}
	tokens, err := (&Tokens{k.db}).List(ctx)
	if err != nil {
		return "", err
	}
	called, tokenThen, tokenNow := time.UnixMicro(at), "", ""
	for _, t := range tokens {
		if t.Hash == holder {
			tokenNow = t.Hash
		}
		ended := t.Revoked
		if ended.IsZero() {
			ended = t.Expires
		}
		if t.Name == key.Caller && !t.Created.After(called) && (ended.IsZero() || called.Before(ended.Add(revocationDelay))) {
			tokenThen = t.Hash
		}
	}
	if tokenThen != tokenNow {
		return "", nil
	}
	return hash, nil
}

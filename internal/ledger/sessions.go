package ledger

import (
	"context"
	"database/sql"
	"encoding/hex"
	"time"
)

// Sessions holds what must last from one of a client's requests to the next, which
// another replica may get: HTTP sessions, and confirmations that are still open.
type Sessions struct{ db *database }

// A SessionKey names a value in [Sessions]. Only its hash is stored, so ID may be a secret.
type SessionKey struct{ Kind, Owner, ID string }

func (k SessionKey) hash() string {
	sum := hashOf(k.Kind, k.Owner, k.ID)
	return hex.EncodeToString(sum[:])
}

// Put stores or replaces a value, which must not be empty.
func (s *Sessions) Put(ctx context.Context, key SessionKey, body []byte, expires time.Time) error {
	_, err := s.change(ctx, "INSERT INTO notes VALUES ($1, $2, $3) ON CONFLICT (hash) DO UPDATE SET expires = excluded.expires, body = excluded.body",
		key.hash(), expires.UnixMicro(), body)
	return err
}

// Get returns a value, or nil if there is none or it has expired.
func (s *Sessions) Get(ctx context.Context, key SessionKey) (body []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	err = s.db.each(ctx, "SELECT body FROM notes WHERE hash = $1 AND expires >= $2", []any{key.hash(), time.Now().UnixMicro()},
		func(rows *sql.Rows) error { return rows.Scan(&body) })
	return body, err
}

// Take removes a value and returns it. Of concurrent callers, all but one get nil.
func (s *Sessions) Take(ctx context.Context, key SessionKey) ([]byte, error) {
	return s.change(ctx, "DELETE FROM notes WHERE hash = $1 AND expires >= $2 RETURNING body", key.hash(), time.Now().UnixMicro())
}

func (s *Sessions) change(ctx context.Context, statement string, args ...any) ([]byte, error) {
	ctx, cancel := s.db.forCaller(ctx, requiredWait)
	defer cancel()
	var body []byte
	if err := s.db.write(ctx, survivesCrash, func(tx *sql.Tx) error {
		return eachRow(ctx, tx, statement, args, func(rows *sql.Rows) error { return rows.Scan(&body) })
	}); err != nil {
		return nil, err
	}
	return body, nil
}

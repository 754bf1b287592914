package ledger

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"
)

var (
	// ErrTokenExists means that the name has a token that still works.
	ErrTokenExists = errors.New("the name already has a token")
	// ErrNoToken means that the name has no token left to revoke.
	ErrNoToken = errors.New("the name has no token")
)

// Tokens holds the hashes of callers' bearer tokens.
type Tokens struct{ db *database }

// A Token is what is known of a caller's bearer token. None is ever deleted:
// that there has been one is what keeps authentication on.
type Token struct {
	Hash     string
	Name     string
	Groups   []string
	Operator bool
	Created  time.Time
	// Expires and Revoked are zero for never.
	Expires, Revoked time.Time
}

// Expired reports whether the token's time is up.
func (t Token) Expired() bool { return !t.Expires.IsZero() && !time.Now().Before(t.Expires) }

// Add stores a token. A name has one at a time, so this takes the place
// of one that has expired, and otherwise returns [ErrTokenExists].
func (ts *Tokens) Add(ctx context.Context, t Token) error {
	groups, err := json.Marshal(t.Groups)
	if err != nil {
		return err
	}
	var expires int64
	if !t.Expires.IsZero() {
		expires = t.Expires.UnixMicro()
	}
	return ts.db.write(ctx, survivesPowerLoss, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, "UPDATE tokens SET revoked = expires WHERE name = $1 AND revoked = 0 AND expires <> 0 AND expires <= $2",
			t.Name, time.Now().UnixMicro()); err != nil {
			return err
		}
		err := tx.QueryRowContext(ctx, "INSERT INTO tokens VALUES ($1, $2, $3, $4, $5, $6, 0) ON CONFLICT DO NOTHING RETURNING hash",
			t.Hash, t.Name, string(groups), t.Operator, t.Created.UnixMicro(), expires).Scan(new(string))
		if errors.Is(err, sql.ErrNoRows) {
			return ErrTokenExists
		}
		return err
	})
}

// Revoke ends a name's token and its logins, or returns [ErrNoToken].
func (ts *Tokens) Revoke(ctx context.Context, name string) error {
	now := time.Now().UnixMicro()
	return ts.db.write(ctx, survivesPowerLoss, func(tx *sql.Tx) error {
		err := tx.QueryRowContext(ctx, "UPDATE tokens SET revoked = $1 WHERE name = $2 AND revoked = 0 RETURNING hash", now, storable(name)).Scan(new(string))
		if errors.Is(err, sql.ErrNoRows) {
			return ErrNoToken
		}
		if err == nil {
			_, err = tx.ExecContext(ctx, deleteEndedLogins, now)
		}
		return err
	})
}

// List returns every token that there has been, the oldest first.
func (ts *Tokens) List(ctx context.Context) ([]Token, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout) // Every HTTP request may be waiting.
	defer cancel()
	var tokens []Token
	err := ts.db.each(ctx, "SELECT hash, name, member_of, operator, created, expires, revoked FROM tokens ORDER BY created, name", nil, func(rows *sql.Rows) error {
		var t Token
		var groups []byte
		var created, expires, revoked int64
		if err := rows.Scan(&t.Hash, &t.Name, &groups, &t.Operator, &created, &expires, &revoked); err != nil {
			return err
		}
		t.Created, t.Expires, t.Revoked = time.UnixMicro(created), timeOrNever(expires), timeOrNever(revoked)
		if err := json.Unmarshal(groups, &t.Groups); err != nil {
			return err
		}
		tokens = append(tokens, t)
		return nil
	})
	return tokens, err
}

func timeOrNever(microseconds int64) time.Time {
	if microseconds == 0 {
		return time.Time{}
	}
	return time.UnixMicro(microseconds)
}

package ledger

import (
	"context"
	"database/sql"
	"encoding/hex"
	"time"
)

const notesTable = `
CREATE TABLE notes (
	hash    TEXT PRIMARY KEY,
	expires BIGINT NOT NULL,
	body    {blob} NOT NULL
);
CREATE INDEX notes_by_expiry ON notes (expires);
`

// A Note is the name of a small value that one replica leaves for whichever
// gets a client's next request. Only its hash is stored, so ID may be a secret.
type Note struct{ Kind, Owner, ID string }

func (n Note) hash() string {
	sum := hashOf(n.Kind, n.Owner, n.ID)
	return hex.EncodeToString(sum[:])
}

// Shared reports whether the ledger is one that replicas can have in common.
func (l *Ledger) Shared() bool { return l.cfg.URL != "" }

// PutNote stores a new note's body, which must not be empty, for a time.
func (l *Ledger) PutNote(ctx context.Context, n Note, body []byte, lifetime time.Duration) error {
	_, err := l.onNote(ctx, "INSERT INTO notes VALUES ($1, $2, $3)", n.hash(), time.Now().Add(lifetime).UnixMicro(), body)
	return err
}

// RenewNote starts a note's time afresh, and returns its body, or nil if it is gone.
func (l *Ledger) RenewNote(ctx context.Context, n Note, lifetime time.Duration) ([]byte, error) {
	now := time.Now()
	return l.onNote(ctx, "UPDATE notes SET expires = $3 WHERE hash = $1 AND expires >= $2 RETURNING body",
		n.hash(), now.UnixMicro(), now.Add(lifetime).UnixMicro())
}

// TakeNote removes a note. Of all who try, only one gets its body; the rest get nil.
func (l *Ledger) TakeNote(ctx context.Context, n Note) ([]byte, error) {
	return l.onNote(ctx, "DELETE FROM notes WHERE hash = $1 AND expires >= $2 RETURNING body", n.hash(), time.Now().UnixMicro())
}

func (l *Ledger) onNote(ctx context.Context, statement string, args ...any) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var body []byte
	if err := l.write(ctx, outlastsProcess, func(tx *sql.Tx) error {
		rows, err := tx.QueryContext(ctx, statement, args...)
		if err != nil {
			return err
		}
		return scanAll(rows, func(rows *sql.Rows) error { return rows.Scan(&body) })
	}); err != nil {
		return nil, err
	}
	return body, nil
}

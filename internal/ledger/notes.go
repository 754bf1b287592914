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

// PutNote stores or replaces a note's body, which must not be empty.
func (l *Ledger) PutNote(ctx context.Context, n Note, body []byte, expires time.Time) error {
	_, err := l.changeNote(ctx, "INSERT INTO notes VALUES ($1, $2, $3) ON CONFLICT (hash) DO UPDATE SET expires = excluded.expires, body = excluded.body",
		n.hash(), expires.UnixMicro(), body)
	return err
}

// ReadNote returns a note's body, or nil if it is gone.
func (l *Ledger) ReadNote(ctx context.Context, n Note) (body []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err = l.each(ctx, "SELECT body FROM notes WHERE hash = $1 AND expires >= $2", []any{n.hash(), time.Now().UnixMicro()},
		func(rows *sql.Rows) error { return rows.Scan(&body) })
	return body, err
}

// TakeNote removes a note. Of all who try, only one gets its body; the rest get nil.
func (l *Ledger) TakeNote(ctx context.Context, n Note) ([]byte, error) {
	return l.changeNote(ctx, "DELETE FROM notes WHERE hash = $1 AND expires >= $2 RETURNING body", n.hash(), time.Now().UnixMicro())
}

func (l *Ledger) changeNote(ctx context.Context, statement string, args ...any) ([]byte, error) {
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

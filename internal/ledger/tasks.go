package ledger

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"time"
)

// ErrNoTask means that the owner has no such task, or that it has expired.
var ErrNoTask = errors.New("no such task")

// Tasks holds the state of MCP tasks. They share a table with [Sessions], in which
// an owner's tasks are next to each other.
type Tasks struct{ db *database }

// A TaskKey names a task. Under any other owner, its id finds nothing.
type TaskKey struct{ Owner, ID string }

func (k TaskKey) row() string {
	owner := hashOf("task", k.Owner)
	return hex.EncodeToString(owner[:]) + "/" + clip(k.ID, maxName)
}

// Add stores a new task.
func (t *Tasks) Add(ctx context.Context, key TaskKey, body []byte, expires time.Time) error {
	ctx, cancel := t.db.forCaller(ctx, requiredWait)
	defer cancel()
	_, err := t.db.exec(ctx, survivesPowerLoss, "INSERT INTO notes VALUES ($1, $2, $3)", key.row(), expires.UnixMicro(), body)
	return err
}

// Get returns a task, or [ErrNoTask].
func (t *Tasks) Get(ctx context.Context, key TaskKey) ([]byte, error) {
	bodies, err := t.read(ctx, "hash = $2", key.row())
	if err != nil {
		return nil, err
	} else if len(bodies) == 0 {
		return nil, ErrNoTask
	}
	return bodies[0], nil
}

// List returns the next tasks of a key's owner, in the order of their ids.
func (t *Tasks) List(ctx context.Context, after TaskKey, limit int) ([][]byte, error) {
	return t.read(ctx, "hash > $2 AND hash < $3 ORDER BY hash LIMIT $4", after.row(), TaskKey{after.Owner, "~"}.row(), limit)
}

func (t *Tasks) read(ctx context.Context, condition string, args ...any) (bodies [][]byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	err = t.db.each(ctx, "SELECT body FROM notes WHERE expires >= $1 AND "+condition, append([]any{time.Now().UnixMicro()}, args...),
		func(rows *sql.Rows) error {
			bodies = append(bodies, nil)
			return rows.Scan(&bodies[len(bodies)-1])
		})
	return bodies, err
}

// Update replaces a task with what change makes of it, unless that fails. No other
// process can update the task in between.
func (t *Tasks) Update(ctx context.Context, key TaskKey, change func(body []byte) (_ []byte, expires time.Time, _ error)) error {
	ctx, cancel := t.db.forCaller(ctx, requiredWait)
	defer cancel()
	return t.db.write(ctx, survivesCrash, func(tx *sql.Tx) error {
		var body []byte
		err := tx.QueryRowContext(ctx, "UPDATE notes SET expires = expires WHERE hash = $1 AND expires >= $2 RETURNING body",
			key.row(), time.Now().UnixMicro()).Scan(&body)
		if errors.Is(err, sql.ErrNoRows) {
			return ErrNoTask
		} else if err != nil {
			return err
		}
		body, expires, err := change(body)
		if err == nil {
			_, err = tx.ExecContext(ctx, "UPDATE notes SET expires = $2, body = $3 WHERE hash = $1", key.row(), expires.UnixMicro(), body)
		}
		return err
	})
}

// RecordResume is [Calls.RecordStart] for a task that another process began. The
// record that [Calls.Append] then gets replaces whatever that process left.
func (c *Calls) RecordResume(r *Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inFlight[r.ID] = &inFlightCall{provisional: provisionalFor(*r, true), written: true, due: true}
}

// Disown forgets a call in flight, whose record another process will write.
func (c *Calls) Disown(ctx context.Context, id string) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.mu.Lock()
	delete(c.inFlight, id)
	c.mu.Unlock()
	ctx, cancel := c.db.forCaller(ctx, requiredWait)
	defer cancel()
	_, err := c.db.exec(ctx, survivesCrash, "DELETE FROM in_flight WHERE id = $1", id)
	return err
}

package ledger

import (
	"context"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
)

// Keys holds the idempotency keys, and the answers to replay for them.
type Keys struct {
	db    *database
	calls *Calls

	// claims are those of this process, by the call's id. Their leases are renewed,
	// and a duplicate waits for them here instead of polling the database.
	mu     sync.Mutex // never held with another lock, or during a transaction
	claims map[string]*Claim
}

// A Key is an idempotency key in its scope.
type Key struct {
	Config, Caller, Upstream, Tool string
	// Thread is set if Value is a provider's call id.
	Thread, Value string
}

func (k Key) hash() string {
	sum := hashOf(k.Config, k.Caller, k.Upstream, k.Tool, k.Thread, k.Value)
	return hex.EncodeToString(sum[:])
}

// A KeyState is what became of the call that has a key.
type KeyState string

// The states.
const (
	Running  KeyState = "running"
	Answered KeyState = "answered" // with a result
	Failed   KeyState = "failed"   // with a JSON-RPC error
	Lost     KeyState = "lost"     // sent, and the outcome is unknown
)

// A First is the call that had a key first.
type First struct {
	ID, Digest string
	State      KeyState
	Answer     json.RawMessage
}

// A Claim holds a key for a call. Until [Claim.Commit] it ends with its lease, so
// that a gateway which dies before sending leaves the key free. It must be settled
// or released.
type Claim struct {
	keys     *Keys
	hash, id string
	done     chan struct{}
}

// Claim takes a key for the call id, or else returns the call that has
// it. If that call is running with the same digest, Claim waits for it; should
// ctx end meanwhile, it returns both that call and an error.
func (k *Keys) Claim(ctx context.Context, key Key, id, digest string) (*Claim, *First, error) {
	hash := key.hash()
	var waitedFor *First
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, Window) {
		first, err := k.first(ctx, hash)
		if err != nil {
			return nil, waitedFor, err
		}
		if first == nil {
			if claim, err := k.take(ctx, hash, id, digest); claim != nil || err != nil {
				return claim, nil, err
			}
			continue
		}
		if first.State != Running || first.Digest != digest {
			return nil, first, nil
		}
		waitedFor = first
		if err := k.await(ctx, first.ID, pause); err != nil {
			return nil, first, err
		}
	}
}

// await returns when it is worth looking at a running call again.
func (k *Keys) await(ctx context.Context, id string, pause time.Duration) error {
	var done <-chan struct{}
	var poll <-chan time.Time
	k.mu.Lock()
	if claim, ours := k.claims[id]; ours {
		done = claim.done
	} else {
		poll = time.After(pause)
	}
	k.mu.Unlock()
	select {
	case <-done:
	case <-poll:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return nil
}

func (k *Keys) first(ctx context.Context, hash string) (*First, error) {
	ctx, cancel := context.WithTimeout(ctx, opTimeout)
	defer cancel()
	var first *First
	now := time.Now().UnixMicro()
	err := k.db.each(ctx, "SELECT call_id, digest, state, lease_until, answer FROM idempotency_keys WHERE hash = $1 AND expires >= $2",
		[]any{hash, now}, func(rows *sql.Rows) error {
			first = &First{}
			var leaseUntil int64
			err := rows.Scan(&first.ID, &first.Digest, &first.State, &leaseUntil, (*[]byte)(&first.Answer))
			// Only a committed claim outlives its lease, so the call may have been sent.
			if first.State == Running && leaseUntil < now {
				first.State = Lost
			}
			return err
		})
	return first, err
}

// take returns nil if another call was quicker.
func (k *Keys) take(ctx context.Context, hash, id, digest string) (*Claim, error) {
	// Cancelled in mid-commit, it could leave a claim that nobody holds.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), opTimeout)
	defer cancel()
	taken := int64(0)
	err := k.db.write(ctx, survivesCrash, func(tx *sql.Tx) error {
		now := time.Now()
		result, err := tx.ExecContext(ctx, `INSERT INTO idempotency_keys VALUES ($1, $2, $3, 'running', $4, $4, NULL)
			ON CONFLICT (hash) DO UPDATE SET call_id = excluded.call_id, digest = excluded.digest, state = excluded.state,
				lease_until = excluded.lease_until, expires = excluded.expires, answer = NULL
			WHERE idempotency_keys.expires < $5`,
			hash, id, digest, now.Add(k.db.cfg.Lease).UnixMicro(), now.UnixMicro())
		if err == nil {
			taken, err = result.RowsAffected()
		}
		return err
	})
	if err != nil || taken == 0 {
		return nil, err
	}
	claim := &Claim{keys: k, hash: hash, id: id, done: make(chan struct{})}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.claims[id] = claim
	return claim, nil
}

// Commit must succeed before the call is sent. From then on the key is taken for
// its lifetime, even after a power cut, and the call that it names has a record.
func (c *Claim) Commit() error {
	ctx, cancel := context.WithTimeout(context.Background(), opTimeout)
	defer cancel()
	return c.keys.db.write(ctx, survivesPowerLoss, func(tx *sql.Tx) error {
		leaseUntil := time.Now().Add(c.keys.db.cfg.Lease)
		if err := c.keys.calls.markSent(ctx, tx, c.id, leaseUntil); err != nil {
			return err
		}
		err := tx.QueryRowContext(ctx, "UPDATE idempotency_keys SET lease_until = $3, expires = $4 WHERE hash = $1 AND call_id = $2 RETURNING hash",
			c.hash, c.id, leaseUntil.UnixMicro(), leaseUntil.Add(c.keys.db.cfg.KeyLifetime).UnixMicro()).Scan(new(string))
		if errors.Is(err, sql.ErrNoRows) {
			return errors.New("its lease lapsed while the call waited")
		}
		return err
	})
}

// Settle stores what became of the call. If it cannot, the lease expires and the
// key reads as [Lost], which is safe.
func (c *Claim) Settle(state KeyState, answer json.RawMessage) error {
	return c.end("UPDATE idempotency_keys SET state = $3, answer = $4, expires = $5 WHERE hash = $1 AND call_id = $2",
		string(state), []byte(answer), time.Now().Add(c.keys.db.cfg.KeyLifetime).UnixMicro())
}

// Release frees the key of a call that did nothing.
func (c *Claim) Release() error {
	return c.end("DELETE FROM idempotency_keys WHERE hash = $1 AND call_id = $2")
}

func (c *Claim) end(statement string, args ...any) error {
	ctx, cancel := context.WithTimeout(context.Background(), opTimeout)
	defer cancel()
	_, err := c.keys.db.exec(ctx, survivesPowerLoss, statement, append([]any{c.hash, c.id}, args...)...)
	c.keys.mu.Lock()
	defer c.keys.mu.Unlock()
	delete(c.keys.claims, c.id)
	close(c.done)
	return err
}

func (k *Keys) renewLeases(ctx context.Context) {
	k.mu.Lock()
	claims := slices.Collect(maps.Values(k.claims))
	k.mu.Unlock()
	if len(claims) == 0 {
		return
	}
	err := k.db.write(ctx, survivesCrash, func(tx *sql.Tx) error {
		leaseUntil := time.Now().Add(k.db.cfg.Lease)
		for _, c := range claims {
			// The expiry moves with the lease, whether or not the claim is committed.
			if _, err := tx.ExecContext(ctx, `UPDATE idempotency_keys SET lease_until = $3, expires = expires - lease_until + $3
				WHERE hash = $1 AND call_id = $2 AND state = 'running'`, c.hash, c.id, leaseUntil.UnixMicro()); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		k.db.cfg.Log.Warn("cannot renew the leases of keyed calls, so their duplicates may be told that the outcome is unknown", "error", err)
	}
}

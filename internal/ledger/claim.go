package ledger

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"
)

// A Claim holds a key for a call. Until [Claim.Commit] it ends with its lease, so
// that a gateway which dies before sending leaves the key free. It must be settled
// or released.
type Claim struct {
	keys     *Keys
	hash, id string
	done     chan struct{}
	// unstored is set, under Keys.mu, if the call has ended and the ledger has yet to take that.
	unstored *settlement
}

// A settlement is what became of a call. Without a state, it frees the key.
type settlement struct {
	state   KeyState
	answer  json.RawMessage
	expires time.Time
}

// Commit must succeed before the call is sent. From then on the key is taken for
// its lifetime, even after a power cut, and the call that it names has a record.
func (c *Claim) Commit() error {
	ctx, cancel := c.keys.db.forCaller(context.Background(), requiredWait)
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

// Settle stores what became of the call. After an error, this process answers
// repeats from memory, and stores it when it can. Should the process end first,
// the key reads as [Lost], which is safe.
func (c *Claim) Settle(state KeyState, answer json.RawMessage) error {
	s := &settlement{state, answer, time.Now().Add(c.keys.db.cfg.KeyLifetime)}
	defer close(c.done)
	ctx, cancel := c.keys.db.forCaller(context.Background(), deferrableWait)
	defer cancel()
	err := c.store(ctx, s)
	if err != nil {
		s.answer = slices.Clone(answer)
		c.keys.mu.Lock()
		defer c.keys.mu.Unlock()
		c.unstored = s
		notify(c.keys.unstored)
	}
	return err
}

// Release frees the key of a call that did nothing. It fails as [Claim.Settle] does.
func (c *Claim) Release() error { return c.Settle("", nil) }

// store may be repeated. Once it succeeds, the process forgets the claim.
func (c *Claim) store(ctx context.Context, s *settlement) (err error) {
	if s.state == "" {
		_, err = c.keys.db.exec(ctx, survivesPowerLoss, "DELETE FROM idempotency_keys WHERE hash = $1 AND call_id = $2", c.hash, c.id)
	} else {
		_, err = c.keys.db.exec(ctx, survivesPowerLoss, "UPDATE idempotency_keys SET state = $3, answer = $4, expires = $5 WHERE hash = $1 AND call_id = $2",
			c.hash, c.id, string(s.state), []byte(s.answer), s.expires.UnixMicro())
	}
	if err == nil || time.Now().After(s.expires) {
		c.keys.mu.Lock()
		defer c.keys.mu.Unlock()
		delete(c.keys.claims, c.id)
	}
	return err
}

// own returns this process's claim for a call, if it has one, and what it has yet to store.
func (k *Keys) own(id string) (*Claim, *settlement) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if c := k.claims[id]; c != nil {
		return c, c.unstored
	}
	return nil, nil
}

// held returns the claims of the calls that have ended, or of those that have not.
func (k *Keys) held(ended bool) []*Claim {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(k.claims)), func(c *Claim) bool { return (c.unstored != nil) != ended })
}

// settleLoop stores what [Claim.Settle] could not.
func (k *Keys) settleLoop(ctx context.Context) {
	for {
		select {
		case <-k.unstored:
		case <-ctx.Done():
			return
		}
		for err := k.storeSettlements(ctx); err != nil; err = k.storeSettlements(ctx) {
			pause := k.db.cfg.Lease // A full disk is not worth trying as often as a lock.
			if isUnavailable(err) {
				pause = Window / 5
			}
			if sleep(ctx, pause) != nil {
				return
			}
		}
	}
}

func (k *Keys) storeSettlements(ctx context.Context) (failed error) {
	ctx, cancel := context.WithTimeout(ctx, opTimeout)
	defer cancel()
	for _, c := range k.held(true) {
		if err := c.store(ctx, c.unstored); isUnavailable(err) {
			return err
		} else if err != nil {
			failed = err
		}
	}
	return failed
}

func (k *Keys) renewLeases(ctx context.Context) {
	claims := k.held(false)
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

package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/hex"
	"encoding/json"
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
	// unstored tells settleLoop that it has work.
	unstored chan struct{}
}

// A Key is an idempotency key in its scope.
type Key struct {
	Config, Caller, Upstream, Tool string
	// Holder tells apart the credentials that have had the caller's name. It is a
	// token's hash or a JWT's subject, and empty without authentication.
	Holder string
	// Thread is set if Value is a provider's call id.
	Thread, Value string
}

func (k Key) hash() string {
	parts := []string{k.Config, k.Caller, k.Upstream, k.Tool, k.Thread, k.Value}
	if k.Holder != "" {
		parts = append(parts, k.Holder)
	}
	sum := hashOf(parts...)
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
	lapsed     bool // it is running, and its lease has expired
}

// Claim takes a key for the call id, or else returns the call that has
// it. If that call is running with the same digest, Claim waits for it; should
// ctx end meanwhile, it returns both that call and an error.
func (k *Keys) Claim(ctx context.Context, key Key, id, digest string) (*Claim, *First, error) {
	var waitedFor *First
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, Window) {
		first, err := k.first(ctx, key)
		if err != nil && ctx.Err() != nil {
			return nil, waitedFor, err
		} else if err != nil {
			return nil, nil, err
		}
		if first == nil {
			if claim, err := k.take(ctx, key.hash(), id, digest); claim != nil || err != nil {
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
	claim, _ := k.own(id)
	if claim == nil {
		return sleep(ctx, pause)
	}
	select {
	case <-claim.done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// first returns the call that has a key, or nil.
func (k *Keys) first(ctx context.Context, key Key) (*First, error) {
	hash, err := k.storedByName(ctx, key)
	if err != nil {
		return nil, err
	}
	hash = cmp.Or(hash, key.hash())
	first, err := k.read(ctx, hash)
	if err != nil || first == nil || !first.lapsed {
		return first, err
	}
	// A lease also expires while the ledger is locked. So its gateway counts as dead
	// only if it writes nothing when it could.
	if err := k.db.checkWritable(ctx); err != nil {
		return nil, err
	}
	if err := sleep(ctx, 2*Window); err != nil {
		return nil, err
	}
	first, err = k.read(ctx, hash)
	if first != nil && first.lapsed {
		first.State = Lost // Only a committed claim outlives its lease, so the call may have been sent.
	}
	return first, err
}

// read returns what is stored under a hash, unless this process knows better.
func (k *Keys) read(ctx context.Context, hash string) (*First, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var first *First
	var leaseUntil int64
	now := time.Now().UnixMicro()
	err := k.db.each(ctx, "SELECT call_id, digest, state, lease_until, answer FROM idempotency_keys WHERE hash = $1 AND expires >= $2",
		[]any{hash, now}, func(rows *sql.Rows) error {
			first = &First{}
			return rows.Scan(&first.ID, &first.Digest, &first.State, &leaseUntil, (*[]byte)(&first.Answer))
		})
	if err != nil || first == nil || first.State != Running {
		return first, err
	}
	switch claim, unstored := k.own(first.ID); {
	case claim == nil:
		first.lapsed = leaseUntil < now
	case unstored == nil:
	case unstored.state == "":
		return nil, claim.store(ctx, unstored)
	default:
		first.State, first.Answer = unstored.state, unstored.answer
	}
	return first, nil
}

// take returns nil if another call was quicker.
func (k *Keys) take(ctx context.Context, hash, id, digest string) (*Claim, error) {
	// Cancelled in mid-commit, it could leave a claim that nobody holds.
	ctx, cancel := k.db.forCaller(context.WithoutCancel(ctx), requiredWait)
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

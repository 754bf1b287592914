package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"
)

// A ledger that is busy is waited for longer than one that commits nothing, which
// is locked or away.
const (
	// opTimeout bounds an operation that no caller waits for.
	opTimeout = 10 * time.Second
	// callerTimeout bounds a write that a caller waits for, and readTimeout a read.
	callerTimeout = 5 * time.Second
	readTimeout   = 3 * time.Second
	// requiredWait is how long writes may stand still before a call that needs one
	// is refused, and deferrableWait before a call is answered ahead of its write.
	requiredWait   = 3 * time.Second
	deferrableWait = time.Second
)

var errStalled = errors.New("it is locked by another process, or does not answer")

// An unavailableError is that of a write which stored nothing because the ledger
// is locked or away, and so may be tried again.
type unavailableError struct{ error }

func (e unavailableError) Unwrap() error { return e.error }

func isUnavailable(err error) bool {
	_, ok := errors.AsType[unavailableError](err)
	return ok
}

// progress knows for how long this process's writes have stood still.
type progress struct {
	mu      sync.Mutex
	pending int
	since   time.Time // of the last commit, or of the first write after a pause
}

func (p *progress) begin() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pending == 0 {
		p.since = time.Now()
	}
	p.pending++
}

func (p *progress) end(committed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pending--
	if committed {
		p.since = time.Now()
	}
}

func (p *progress) stalled(wait time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pending > 0 && time.Since(p.since) >= wait
}

// forCaller returns the context of a write that a caller waits for. It ends once
// writes have stood still for wait, counted from the first of them, so that
// callers do not each sit through a lock that is already known.
func (db *database) forCaller(ctx context.Context, wait time.Duration) (context.Context, context.CancelFunc) {
	ctx, giveUp := context.WithCancelCause(ctx)
	deadline := time.Now().Add(callerTimeout)
	var check func()
	check = func() {
		if db.progress.stalled(wait) || time.Now().After(deadline) {
			giveUp(errStalled)
		} else if ctx.Err() == nil {
			time.AfterFunc(Window, check)
		}
	}
	first := time.AfterFunc(Window, check)
	return ctx, func() {
		first.Stop()
		giveUp(nil)
	}
}

// checkWritable takes the lock that a batch of records needs, and changes nothing.
func (db *database) checkWritable(ctx context.Context) error {
	ctx, cancel := db.forCaller(ctx, deferrableWait)
	defer cancel()
	if err := db.prepare(ctx); err != nil {
		return err
	}
	rollBack := errors.New("roll back") // A commit would need room on the disk.
	err := db.transact(ctx, survivesCrash, func(tx *sql.Tx) error {
		if _, err := lockLedger(ctx, tx); err != nil {
			return err
		}
		return rollBack
	})
	if errors.Is(err, rollBack) {
		return nil
	}
	return fmt.Errorf("cannot write to the ledger %s: %w", db.name, err)
}

// Check returns an error if the ledger is locked, away or gone. Its callers share
// one test for each [Window], so that a flood of probes cannot keep writers out.
func (l *Ledger) Check(ctx context.Context) error {
	l.checked.Lock()
	defer l.checked.Unlock()
	if time.Since(l.checked.at) >= Window {
		err := l.db.checkWritable(context.WithoutCancel(ctx))
		if err != nil && l.checked.err == nil {
			l.db.cfg.Log.Warn("the gateway is not ready, and refuses keyed calls", "error", err)
		}
		l.checked.err, l.checked.at = err, time.Now()
	}
	return l.checked.err
}

// lastCheck is the result of [Ledger.Check].
type lastCheck struct {
	sync.Mutex
	at  time.Time
	err error
}

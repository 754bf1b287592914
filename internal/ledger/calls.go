package ledger

import (
	"context"
	"database/sql"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Window is how long a record given to [Calls.Append] may wait to be written in a batch.
	Window = 250 * time.Millisecond
	// A batch of fullBatch records is written at once. From maxQueue on, callers
	// wait for that, and from twice as many, records are lost.
	fullBatch = 4096
	maxQueue  = 4 * fullBatch
	warnEvery = time.Minute
)

// Calls is the record of calls. Records are queued, and written in batches.
//
// The order of locks is writing, then a database transaction, then mu.
type Calls struct {
	db *database

	mu           sync.Mutex
	records      []*Record                // not written yet
	replacements []*Record                // the same, for calls with a stored provisional record
	inFlight     map[string]*inFlightCall // by the call's id
	// pending tells writeLoop that a batch has begun, and urgent that it must not wait.
	pending, urgent chan struct{}
	// attempted is closed when the next batch has been written, or has failed.
	attempted chan struct{}

	writing sync.Mutex // held from taking a batch until it is committed
	warned  time.Time
	lost    atomic.Int64
}

// Append takes ownership of r, and writes it within [Window]. It waits while the
// queue is full, since a slow call is better than a missing record.
func (c *Calls) Append(r *Record) {
	c.mu.Lock()
	call := c.inFlight[r.ID]
	delete(c.inFlight, r.ID)
	replaces := call != nil && call.written
	switch {
	case replaces:
		c.replacements = append(c.replacements, r)
	case len(c.records) >= 2*maxQueue:
		c.lost.Add(1)
	default:
		c.records = append(c.records, r)
	}
	waiting := len(c.records) + len(c.replacements)
	c.mu.Unlock()
	switch {
	case waiting >= maxQueue:
		c.Await()
	case replaces, waiting == fullBatch: // A provisional record is wrong once its call has ended.
		notify(c.pending)
		notify(c.urgent)
	case waiting == 1:
		notify(c.pending)
	}
}

// Await is [Calls.Flush] for a caller, who is not kept waiting by a ledger that
// is locked or away. The records are then written when it returns.
func (c *Calls) Await() {
	c.mu.Lock()
	attempted := c.attempted
	c.mu.Unlock()
	notify(c.pending)
	notify(c.urgent)
	ctx, cancel := c.db.forCaller(context.Background(), deferrableWait)
	defer cancel()
	select {
	case <-attempted:
	case <-ctx.Done():
	case <-c.db.closed:
	}
}

// Flush returns when every appended record would survive a crash, is counted in
// [Calls.Lost], or is queued again because the ledger is locked or away.
func (c *Calls) Flush() {
	c.writing.Lock()
	defer c.writing.Unlock()
	b := c.take()
	defer close(b.attempted)
	if len(b.records)+len(b.replacements)+len(b.provisional) == 0 {
		return
	}

	ctx, cancel := context.WithTimeout(context.Background(), opTimeout)
	defer cancel()
	err := c.db.write(ctx, survivesCrash, func(tx *sql.Tx) error { return c.save(ctx, tx, b) })
	if err == nil {
		return
	}
	// Replacements are always kept, since their provisional records would otherwise
	// say that the gateway died.
	dropped, message := c.retry(&c.replacements, b.replacements), "cannot write to the ledger, so calls go on unrecorded"
	if isUnavailable(err) {
		dropped, message = dropped+c.retry(&c.records, b.records), "cannot write to the ledger, so records wait in memory"
	} else {
		dropped += len(b.records)
	}
	lost := c.lost.Add(int64(dropped))
	if time.Since(c.warned) > warnEvery {
		c.warned = time.Now()
		c.db.cfg.Log.Warn(message, "ledger", c.db.name, "lost", lost, "error", err)
	}
}

// A batch is what one transaction writes.
type batch struct {
	records, replacements, provisional []*Record
	attempted                          chan struct{}
}

func (c *Calls) take() batch {
	c.mu.Lock()
	defer c.mu.Unlock()
	b := batch{c.records, c.replacements, c.dueProvisional(), c.attempted}
	c.records, c.replacements, c.attempted = nil, nil, make(chan struct{})
	return b
}

// retry puts records back at the head of a queue, and returns how many it has no room for.
func (c *Calls) retry(queue *[]*Record, records []*Record) (dropped int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	kept := records[:min(len(records), max(maxQueue-len(*queue), 0))]
	*queue = append(kept, *queue...)
	if len(kept) > 0 {
		notify(c.pending)
	}
	return len(records) - len(kept)
}

func (c *Calls) save(ctx context.Context, tx *sql.Tx, b batch) error {
	if err := c.db.insert(ctx, tx, slices.Concat(b.records, b.replacements)); err != nil {
		return err
	}
	for _, r := range b.replacements {
		if err := deleteProvisional(ctx, tx, r.ID); err != nil {
			return err
		}
	}
	for _, r := range b.provisional {
		if err := saveProvisional(ctx, tx, r, time.Now().Add(c.db.cfg.Lease), ""); err != nil {
			return err
		}
	}
	return nil
}

// Lost counts the records that could not be written.
func (c *Calls) Lost() int64 { return c.lost.Load() }

func (c *Calls) writeLoop(ctx context.Context) {
	for {
		select {
		case <-c.pending:
		case <-ctx.Done():
			return
		}
		select {
		case <-time.After(Window):
		case <-c.urgent:
		case <-ctx.Done():
			return
		}
		c.Flush()
	}
}

package ledger

import (
	"context"
	"database/sql"
	"encoding/json"
	"slices"
	"sync"
	"time"
)

// Stopped is the state of an upstream whose gateways have all ended or died.
const Stopped = "stopped"

// heartbeat is how often a gateway says that its upstreams' states still hold.
const heartbeat = 20 * time.Second

// An Upstream is a server as a gateway last knew it.
type Upstream struct {
	Config, Name string
	State, Error string
	Since        time.Time
	Tools        []Tool
}

// A Tool holds what it takes to seal a tool again as its gateway did.
type Tool struct {
	// Name is the one in callers' lists.
	Name       string          `json:"name"`
	Definition json.RawMessage `json:"definition"`
	// Sealing is the options of package seal, for a caller that names no profile.
	Sealing  json.RawMessage `json:"sealing"`
	Withheld bool            `json:"withheld,omitempty"`
	// Overridden is set for a tool with overrides, which are not stored: a fixed
	// argument may be a secret.
	Overridden *Sealed `json:"overridden,omitempty"`
}

// Sealed is what sealing made of a tool.
type Sealed struct {
	Contract json.RawMessage `json:"contract,omitempty"`
	Changes  json.RawMessage `json:"changes"`
	Error    string          `json:"error,omitempty"`
}

// A board is this process's view of its upstreams, on its way to the database.
type board struct {
	mu      sync.Mutex
	view    func() []Upstream
	changed chan struct{}

	writing sync.Mutex
	process string
	written []Upstream // without their tools
}

// Publish has view called soon, off the caller's path, and stores what it
// returns in place of what this process published before.
func (l *Ledger) Publish(view func() []Upstream) {
	l.board.mu.Lock()
	defer l.board.mu.Unlock()
	l.board.view = view
	nudge(l.board.changed)
}

func (l *Ledger) keepBoard(ctx context.Context) {
	for {
		select {
		case <-l.board.changed:
		case <-time.After(heartbeat):
		case <-ctx.Done():
			return
		}
		// Upstreams start in a crowd, and one write will do for them all.
		select {
		case <-time.After(Window):
			l.writeBoard(ctx, time.Now().Add(3*heartbeat))
		case <-ctx.Done():
			return
		}
	}
}

// clearBoard leaves the upstreams on show, as stopped.
func (l *Ledger) clearBoard() {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	l.writeBoard(ctx, time.Now())
}

// writeBoard only logs its failures, since it serves the console and no call.
func (l *Ledger) writeBoard(ctx context.Context, leaseUntil time.Time) {
	b := &l.board
	b.writing.Lock()
	defer b.writing.Unlock()
	b.mu.Lock()
	view := b.view
	b.view = nil
	b.mu.Unlock()

	upstreams := b.written
	if view != nil {
		upstreams = view()
		for i, u := range upstreams {
			upstreams[i].Since = time.Now()
			if j := slices.IndexFunc(b.written, func(w Upstream) bool { return w.Name == u.Name && w.State == u.State }); j >= 0 {
				upstreams[i].Since = b.written[j].Since
			}
		}
	}
	if len(upstreams) == 0 && len(b.written) == 0 {
		return
	}
	if b.process == "" {
		b.process = NewID()
	}
	b.written = upstreams
	if err := l.write(ctx, outlastsProcess, func(tx *sql.Tx) error { return b.save(ctx, tx, leaseUntil) }); err != nil {
		l.cfg.Log.Debug("cannot store the upstreams' states", "error", err)
		return
	}
	for i := range b.written {
		b.written[i].Tools = nil
	}
}

func (b *board) save(ctx context.Context, tx *sql.Tx, leaseUntil time.Time) error {
	if _, err := takeTurn(ctx, tx); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, "DELETE FROM upstreams WHERE process = $1", b.process); err != nil {
		return err
	}
	for place, u := range b.written {
		config, name := clip(u.Config, 4096), clip(u.Name, maxName)
		if _, err := tx.ExecContext(ctx, "DELETE FROM upstreams WHERE config = $1 AND lease_until < $2 AND process <> $3",
			config, time.Now().UnixMicro(), b.process); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, "INSERT INTO upstreams VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
			config, name, b.process, place, u.State, clip(u.Error, 2000), u.Since.UnixMicro(), leaseUntil.UnixMicro()); err != nil {
			return err
		}
		if u.Tools == nil {
			continue
		}
		tools, err := json.Marshal(u.Tools)
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `INSERT INTO upstream_tools VALUES ($1, $2, $3)
			ON CONFLICT (config, name) DO UPDATE SET tools = excluded.tools WHERE upstream_tools.tools <> excluded.tools`, config, name, tools); err != nil {
			return err
		}
	}
	return nil
}

// Upstreams returns the upstreams of every configuration, each as the gateway
// that was heard from last has it.
func (l *Ledger) Upstreams(ctx context.Context) ([]Upstream, error) {
	var upstreams []Upstream
	err := l.each(ctx, `SELECT u.config, u.name, u.state, u.error, u.since, u.lease_until, t.tools
		FROM upstreams u LEFT JOIN upstream_tools t ON t.config = u.config AND t.name = u.name
		WHERE u.lease_until = (SELECT MAX(lease_until) FROM upstreams o WHERE o.config = u.config)
		ORDER BY u.lease_until DESC, u.config, u.place`, nil, func(rows *sql.Rows) error {
		var u Upstream
		var since, leaseUntil int64
		var tools []byte
		if err := rows.Scan(&u.Config, &u.Name, &u.State, &u.Error, &since, &leaseUntil, &tools); err != nil {
			return err
		}
		if u.Since = time.UnixMicro(since); leaseUntil <= time.Now().UnixMicro() {
			u.State, u.Since = Stopped, time.UnixMicro(leaseUntil)
		}
		if tools != nil {
			if err := json.Unmarshal(tools, &u.Tools); err != nil {
				return err
			}
		}
		upstreams = append(upstreams, u)
		return nil
	})
	return upstreams, err
}

package ledger

import (
	"context"
	"database/sql"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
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
	// Gateways counts the running gateways that have it, and Down those for which
	// it is down. [Upstreams.List] sets them.
	Gateways, Down int
}

// merge adds another gateway's report. One that is only starting changes no state.
func (u *Upstream) merge(other Upstream) {
	u.Gateways, u.Down = u.Gateways+other.Gateways, u.Down+other.Down
	if order := []string{"up", "down"}; slices.Index(order, other.State) > slices.Index(order, u.State) {
		u.State, u.Error, u.Since = other.State, other.Error, other.Since
	}
}

// ListedNames maps each name by which a record may know one of its tools to that [Tool.Name].
// At an upstream's own endpoint names have no prefix, so calls made there are recorded without.
func (u *Upstream) ListedNames() map[string]string {
	names := map[string]string{}
	// Each loop outranks those before it. The first is for a prefix other than the default.
	for _, tool := range u.Tools {
		if definition, err := wire.ParseObject(tool.Definition); err == nil && definition.Text("name") != "" {
			names[definition.Text("name")] = tool.Name
		}
	}
	for _, tool := range u.Tools {
		names[strings.TrimPrefix(tool.Name, u.Name+"__")] = tool.Name
	}
	for _, tool := range u.Tools {
		names[tool.Name] = tool.Name
	}
	return names
}

// A Tool holds what it takes to seal a tool again as its gateway did.
type Tool struct {
	// Name is the one in callers' lists.
	Name       string          `json:"name"`
	Definition json.RawMessage `json:"definition"`
	// Sealing is the options of package seal, for a caller that names no profile.
	Sealing  json.RawMessage `json:"sealing"`
	Withheld bool            `json:"withheld,omitempty"`
	// New is set for a withheld tool of which no version was approved.
	New bool `json:"new,omitempty"`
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

// Upstreams holds the status of upstreams, as each gateway last published it.
//
// The order of locks is writing, then mu.
type Upstreams struct {
	db      *database
	process string // tells this process's rows from those of others

	mu      sync.Mutex
	view    func() []Upstream // nil once it has been called
	changed chan struct{}

	writing sync.Mutex
	written []Upstream // without their tools
}

// Publish has view called soon, in the background, and stores what it
// returns in place of what this process published before.
func (us *Upstreams) Publish(view func() []Upstream) {
	if us.db.cfg.OmitUpstreams {
		return
	}
	us.mu.Lock()
	defer us.mu.Unlock()
	us.view = view
	notify(us.changed)
}

func (us *Upstreams) writeLoop(ctx context.Context) {
	for {
		select {
		case <-us.changed:
		case <-time.After(heartbeat):
		case <-ctx.Done():
			return
		}
		// Upstreams start at about the same time, so wait and write them together.
		if sleep(ctx, Window) != nil {
			return
		}
		us.flush(ctx, time.Now().Add(3*heartbeat))
	}
}

// markStopped makes this process's upstreams read as [Stopped] from now on.
func (us *Upstreams) markStopped() {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	us.flush(ctx, time.Now())
}

// flush only logs its failures, since no call depends on the status.
func (us *Upstreams) flush(ctx context.Context, leaseUntil time.Time) {
	us.writing.Lock()
	defer us.writing.Unlock()
	us.mu.Lock()
	view := us.view
	us.view = nil
	us.mu.Unlock()

	upstreams := us.written
	if view != nil {
		upstreams = view()
		for i, u := range upstreams {
			upstreams[i].Since = time.Now()
			if j := slices.IndexFunc(us.written, func(w Upstream) bool { return w.Name == u.Name && w.State == u.State }); j >= 0 {
				upstreams[i].Since = us.written[j].Since
			}
		}
	}
	if len(upstreams) == 0 && len(us.written) == 0 {
		return
	}
	us.written = upstreams
	if err := us.db.write(ctx, survivesCrash, func(tx *sql.Tx) error { return us.save(ctx, tx, leaseUntil) }); err != nil {
		us.db.cfg.Log.Debug("cannot store the upstreams' states", "error", err)
		return
	}
	for i := range us.written {
		us.written[i].Tools = nil
	}
}

func (us *Upstreams) save(ctx context.Context, tx *sql.Tx, leaseUntil time.Time) error {
	if _, err := lockLedger(ctx, tx); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, "DELETE FROM upstreams WHERE process = $1", us.process); err != nil {
		return err
	}
	for place, u := range us.written {
		config, name := clip(u.Config, 4096), clip(u.Name, maxName)
		if _, err := tx.ExecContext(ctx, "DELETE FROM upstreams WHERE config = $1 AND lease_until < $2 AND process <> $3",
			config, time.Now().UnixMicro(), us.process); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, "INSERT INTO upstreams VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
			config, name, us.process, place, u.State, clip(u.Error, 2000), u.Since.UnixMicro(), leaseUntil.UnixMicro()); err != nil {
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

// List returns the upstreams of every configuration, each with the worst state
// that a running gateway reports. Where none runs, they are those of the last to stop.
func (us *Upstreams) List(ctx context.Context) ([]Upstream, error) {
	var upstreams []Upstream
	now := time.Now().UnixMicro()
	err := us.db.each(ctx, `SELECT u.config, u.name, u.state, u.error, u.since, u.lease_until, t.tools
		FROM upstreams u LEFT JOIN upstream_tools t ON t.config = u.config AND t.name = u.name
		WHERE u.lease_until > $1 OR u.lease_until = (SELECT MAX(lease_until) FROM upstreams o WHERE o.config = u.config)
		ORDER BY u.lease_until <= $1, u.config, u.place, u.since, u.process`, []any{now}, func(rows *sql.Rows) error {
		var u Upstream
		var since, leaseUntil int64
		var tools []byte
		if err := rows.Scan(&u.Config, &u.Name, &u.State, &u.Error, &since, &leaseUntil, &tools); err != nil {
			return err
		}
		u.Since = time.UnixMicro(since)
		if leaseUntil <= now {
			u.State, u.Since = Stopped, time.UnixMicro(leaseUntil)
		} else {
			u.Gateways = 1
		}
		if u.State == "down" {
			u.Down = 1
		}
		if i := slices.IndexFunc(upstreams, func(o Upstream) bool { return o.Config == u.Config && o.Name == u.Name }); i >= 0 {
			upstreams[i].merge(u)
			return nil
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

package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/telemetry"
	"github.com/mcpgate/mcpgate/seal"
)

// LedgerConfig says where the ledger is, and what it keeps. Zero values are defaults.
type LedgerConfig struct {
	// URL names a PostgreSQL database, which replicas with the same Scope can
	// share. Without it the ledger is a file in [Config.StateDir].
	URL string
	// Scope tells this gateway's records and idempotency keys from those of
	// others that share the ledger. The program uses its configuration's path.
	Scope string
	// RecordArguments is by default [RecordRejected].
	RecordArguments Recording
	// MaxAge and MaxBytes bound the records: by default 30 days and 512 MiB.
	MaxAge   time.Duration
	MaxBytes int64
	// KeyLifetime is how long an idempotency key outlives its call: by default a day.
	KeyLifetime time.Duration
	// CallIDKeys makes a provider's call id, with its thread, an idempotency key.
	CallIDKeys bool
}

// A Recording says whose arguments the ledger keeps.
type Recording string

// The choices.
const (
	RecordNone     Recording = "none"
	RecordRejected Recording = "rejected" // also denied and repaired calls
	RecordAll      Recording = "all"
)

// openRecords opens the ledger, if there is a folder for one, and telemetry.
func (g *Gateway) openRecords(cfg Config) (err error) {
	if !slices.Contains([]Recording{"", RecordNone, RecordRejected, RecordAll}, cfg.Ledger.RecordArguments) {
		return fmt.Errorf("RecordArguments is %q; choose from none, rejected and all", cfg.Ledger.RecordArguments)
	}
	ctx, lost := context.Background(), func() int64 { return 0 }
	if cfg.StateDir != "" || cfg.Ledger.URL != "" {
		g.ledger, err = ledger.Start(ctx, ledger.Config{
			Dir: cfg.StateDir, URL: cfg.Ledger.URL,
			MaxAge: cfg.Ledger.MaxAge, MaxBytes: cfg.Ledger.MaxBytes, KeyLifetime: cfg.Ledger.KeyLifetime, Log: g.log,
		})
		if err != nil {
			return err
		}
		lost = g.ledger.Lost
	}
	if g.telemetry, err = telemetry.New(ctx, g.log, lost); err != nil {
		return errors.Join(err, g.closeRecords())
	}
	return nil
}

// closeRecords does not fail for a collector that is down: the gateway did its work.
func (g *Gateway) closeRecords() (err error) {
	if g.ledger != nil {
		err = g.ledger.Close()
	}
	g.exported.Do(func() {
		if g.telemetry == nil {
			return
		}
		if err := g.telemetry.Close(); err != nil {
			g.log.Warn("the last spans or metrics were not exported", "error", err)
		}
	})
	return err
}

// publish leaves the catalog in the ledger, where the console of any process finds it.
func (g *Gateway) publish(c *catalog) {
	if g.ledger != nil {
		g.ledger.Publish(c.published)
	}
}

func (c *catalog) published() []ledger.Upstream {
	row, _ := c.models.Resolve(Caller{}) // Only a caller's own profile can be at fault.
	tools := map[*member][]ledger.Tool{}
	for _, e := range c.entries {
		tools[e.upstream] = append(tools[e.upstream], e.published(c.models.sealing(row)))
	}
	published := make([]ledger.Upstream, len(c.members))
	for i := range c.members {
		m := &c.members[i]
		u := ledger.Upstream{Config: c.ledger.Scope, Name: m.name, State: string(m.phase.state()), Tools: tools[m]}
		if m.phase == down && m.err != nil {
			u.Error = c.redactor().Text(m.err.Error())
		}
		published[i] = u
	}
	return published
}

// published leaves sealing to the console, for the one tool that it shows,
// unless that would take the overrides.
func (e *entry) published(opts seal.Options) ledger.Tool {
	// A server may echo its secrets in a definition.
	redact := func(data []byte) json.RawMessage {
		if hide := e.upstream.approval.redact; hide != nil {
			data = []byte(hide(string(data)))
		}
		if !json.Valid(data) {
			return json.RawMessage("null")
		}
		return data
	}
	t := ledger.Tool{Name: e.name, Definition: redact(e.tool.fields.JSON()), Withheld: e.tool.withheld}
	t.Sealing, _ = json.Marshal(opts) // It has only text and flags.
	if e.tool.override.Schema == nil {
		return t
	}
	if contract, err := e.tool.seal(opts); err != nil {
		t.Overridden = &ledger.Sealed{Error: e.upstream.approval.redact(err.Error())}
	} else {
		changes, _ := json.Marshal(contract.Changes()) // They have only text.
		t.Overridden = &ledger.Sealed{Contract: redact(contract.Schema()), Changes: redact(changes)}
	}
	return t
}

// redactor knows the secrets of every upstream, since a model may hand one
// server's to another.
func (c *catalog) redactor() ledger.Redactor {
	return func(text string) string {
		for i := range c.members {
			if redact := c.members[i].approval.redact; redact != nil {
				text = redact(text)
			}
		}
		return text
	}
}

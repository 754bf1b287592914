package ledger

import (
	"context"
	"encoding/json"
	"time"

	"github.com/mcpgate/mcpgate/internal/redact"
)

// These names remain until their callers use the parts of Ledger.
type (
	Note     = SessionKey
	Redactor = redact.Redactor
	Sighting = ModelUsage
)

func (l *Ledger) Append(r *Record) { l.Calls.Append(r) }
func (l *Ledger) Depart(r *Record) { l.Calls.RecordStart(r) }
func (l *Ledger) Flush()           { l.Calls.Flush() }
func (l *Ledger) Lost() int64      { return l.Calls.Lost() }
func (l *Ledger) Find(ctx context.Context, reference string) (Record, error) {
	return l.Calls.Find(ctx, reference)
}
func (l *Ledger) Later(ctx context.Context, r Record, limit int) ([]Record, error) {
	return l.Calls.Later(ctx, r, limit)
}
func (l *Ledger) Contract(ctx context.Context, digest string) (json.RawMessage, error) {
	return l.Calls.Contract(ctx, digest)
}
func (l *Ledger) Follow(ctx context.Context, f Filter, latest int, show func([]Record) error) error {
	return l.Calls.Follow(ctx, f, latest, show)
}
func (l *Ledger) Models(ctx context.Context) ([]ModelUsage, error) { return l.Calls.Models(ctx) }
func (l *Ledger) Tallies(ctx context.Context, f Filter, by func(Route) string) ([]Tally, error) {
	return l.Calls.Tallies(ctx, f, by)
}
func (l *Ledger) Claim(ctx context.Context, key Key, id, digest string) (*Claim, *First, error) {
	return l.Keys.Claim(ctx, key, id, digest)
}
func (l *Ledger) AddToken(ctx context.Context, t Token) error { return l.Tokens.Add(ctx, t) }
func (l *Ledger) PutNote(ctx context.Context, k SessionKey, body []byte, expires time.Time) error {
	return l.Sessions.Put(ctx, k, body, expires)
}
func (l *Ledger) ReadNote(ctx context.Context, k SessionKey) ([]byte, error) {
	return l.Sessions.Get(ctx, k)
}
func (l *Ledger) TakeNote(ctx context.Context, k SessionKey) ([]byte, error) {
	return l.Sessions.Take(ctx, k)
}
func (l *Ledger) Publish(view func() []Upstream) { l.Upstreams.Publish(view) }

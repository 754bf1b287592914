package ledger

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// An Outcome is how a call ended.
type Outcome string

// The outcomes. They are stored and printed, so they never change.
const (
	OK            Outcome = "ok"
	Repaired      Outcome = "repaired"       // OK, once its arguments were repaired
	Rejected      Outcome = "rejected"       // not sent; the reason says why
	Denied        Outcome = "denied"         // not sent, by policy
	Replayed      Outcome = "replayed"       // answered from its idempotency key
	InputRequired Outcome = "input_required" // the caller is to call again, with more
	ToolError     Outcome = "tool_error"     // a result with isError
	UpstreamError Outcome = "upstream_error" // a JSON-RPC error, or a result that could not be passed on
	NotSent       Outcome = "not_sent"
	Unknown       Outcome = "unknown" // sent, and the answer was lost
)

// Outcomes returns every outcome.
func Outcomes() []Outcome {
	return []Outcome{OK, Repaired, Rejected, Denied, Replayed, InputRequired, ToolError, UpstreamError, NotSent, Unknown}
}

// The reasons for a rejection that the ledger itself tells apart.
const (
	// InvalidArguments is the one that counts as a format failure.
	InvalidArguments = "invalid_arguments"
	UnknownTool      = "unknown_tool"
)

// Local is the caller on stdio, and wherever there is no authentication.
const Local = "(local)"

// A Record is one call. While that is in flight, it is stored as this JSON.
type Record struct {
	ID   string    `json:"-"`
	Time time.Time `json:"time"` // when the call came in
	Route
	Outcome Outcome `json:"outcome"`
	// Digest is of this attempt's own arguments: restored if they met the
	// contract, and otherwise as sent.
	Digest string `json:"digest"`
	// Duration is the whole call, and UpstreamDuration the wait for the upstream.
	Duration, UpstreamDuration time.Duration `json:"-"`
	TraceID                    string        `json:"trace_id,omitempty"`
	// Parent is the id of the call for which the gateway made this one.
	Parent string `json:"parent,omitempty"`
	Detail

	// Schema is the contract that Route.Contract is the digest of. It is stored
	// once, if set, and read with [Calls.Contract].
	Schema json.RawMessage `json:"-"`
	seq    int64
}

// A Route is who called what.
type Route struct {
	// Config names the configuration, since projects share a ledger.
	Config   string `json:"config"`
	Caller   string `json:"caller"`
	Client   string `json:"client"`
	Model    string `json:"model"`
	Upstream string `json:"upstream"`
	// Tool is the name that the caller used.
	Tool    string `json:"tool"`
	Profile string `json:"profile"`
	// Contract is a digest, or empty if the call was not held to a contract.
	Contract string `json:"contract"`
}

// Detail is what only some calls have. It is stored as this JSON.
type Detail struct {
	// Reason says why a call was rejected or denied, as the caller was told.
	Reason     string      `json:"reason,omitempty"`
	Violations []Violation `json:"violations,omitempty"`
	Omitted    int         `json:"omitted_violations,omitempty"`
	Repairs    []Violation `json:"repairs,omitempty"`
	// Arguments are as sent, redacted and capped.
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Truncated bool            `json:"arguments_truncated,omitempty"`
	Error     string          `json:"error,omitempty"`
	// CallID and Thread are the provider's, where a client passes them on.
	CallID string `json:"provider_call_id,omitempty"`
	Thread string `json:"thread,omitempty"`
	Keyed  bool   `json:"keyed,omitempty"`
	// FirstID and FirstDigest are of the call that had this one's key first.
	FirstID     string `json:"first_id,omitempty"`
	FirstDigest string `json:"first_digest,omitempty"`
}

// Replayable reports whether the arguments were kept well enough to be checked again.
// Broken Unicode is stored as U+FFFD, which takes away the fault that got it rejected.
func (d *Detail) Replayable() bool {
	unparsed := slices.ContainsFunc(d.Violations, func(v Violation) bool { return v.Rule == "invalid-json" })
	return d.Arguments != nil && !d.Truncated && (!unparsed || !bytes.Contains(d.Arguments, []byte("\uFFFD")))
}

// A Violation is a rule that a call broke, or that repaired it.
type Violation struct {
	Path    string `json:"path"`
	Rule    string `json:"rule"`
	Message string `json:"message"`
	// Origin is whose rule it is: upstream, sealing, policy, lock or gateway.
	Origin string `json:"origin,omitempty"`
}

// A form is how well a call's arguments met the contract. It is stored as a number.
type form int

const (
	uncounted form = iota
	wellFormed
	repaired
	malformed
)

func (r *Record) form() form {
	switch {
	case r.Parent != "", r.Contract == "": // no model wrote it, or nothing checked it
		return uncounted
	case r.Outcome == Replayed, r.Outcome == InputRequired, r.Outcome == Unknown && r.FirstID != "": // another call has the same arguments
		return uncounted
	case r.Reason == InvalidArguments:
		return malformed
	case len(r.Repairs) > 0:
		return repaired
	}
	return wellFormed
}

// NewID returns an id for a record. It is no secret, and a short prefix will do.
// Those of one batch share their first two digits, and so a few pages of the index.
// If those were random too, a large ledger would write one page for each record.
func NewID() string {
	var id [8]byte
	binary.BigEndian.PutUint64(id[:], rand.Uint64())
	id[0] = byte(time.Now().UnixNano() / int64(Window))
	return hex.EncodeToString(id[:])
}

// Digest identifies a JSON value whatever its spacing, escapes and order of
// keys. Numbers count as they are written, so no two are rounded into one.
func Digest(value []byte) string {
	canonical, err := jsontext.AppendFormat(make([]byte, 0, len(value)), value, jsontext.ReorderRawObjects(true))
	if err != nil {
		canonical = value
	}
	sum := sha256.Sum256(canonical)
	return hex.EncodeToString(sum[:16])
}

func hashOf(parts ...string) [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%q", parts))
}

func (r Route) id() int64 {
	sum := hashOf(r.Config, r.Caller, r.Client, r.Model, r.Upstream, r.Tool, r.Profile, r.Contract)
	return int64(binary.BigEndian.Uint64(sum[:]) >> 1)
}

// maxName bounds the names that callers choose.
const maxName = 200

// clip makes text fit a column.
func clip(text string, limit int) string {
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return storable(text)
}

// storable replaces NUL and bad UTF-8, which PostgreSQL takes neither in a row nor in a query.
func storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

package tasks

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/mcpgate/mcpgate/gateway/internal/outcome"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// A status is one of MCP's, with the meaning that the extension gives it: a tool
// that reports an error has completed, and only a JSON-RPC error is a failure.
type status string

const (
	working       status = "working"
	inputRequired status = "input_required"
	completed     status = "completed"
	failed        status = "failed"
	cancelled     status = "cancelled"
)

func (s status) terminal() bool { return s == completed || s == failed || s == cancelled }

// A cancellation says how far a client's tasks/cancel has got.
type cancellation string

const (
	cancelRequested cancellation = "requested"
	cancelAccepted  cancellation = "accepted"
	cancelRefused   cancellation = "refused"
	cancelEnding    cancellation = "ending" // the task has ended at the upstream, and is about to here
)

// A task is the gateway's own. It is stored as this JSON, and its result apart from it.
type task struct {
	ID string `json:"id"`
	// Listing is the digest of the session that made the task, if its caller has no identity.
	Listing string `json:"listing,omitempty"`
	// Credential is the id of the caller's own for the upstream, if they have one.
	Credential string `json:"credential,omitempty"`

	// Status is never inputRequired, which follows from Inputs.
	Status       status           `json:"status"`
	ToolError    bool             `json:"tool_error,omitempty"`
	Message      string           `json:"message,omitempty"`
	Created      time.Time        `json:"created"`
	Updated      time.Time        `json:"updated"`
	TTL          time.Duration    `json:"ttl"`
	PollInterval time.Duration    `json:"poll_interval"`
	Inputs       map[string]input `json:"inputs,omitempty"`
	Cancel       cancellation     `json:"cancel,omitempty"`
	Expires      time.Time        `json:"expires"`

	Call outcome.Call `json:"call"`
	// Run is nil once the call's record is finished.
	Run *run `json:"run,omitempty"`
}

// A run is what a process needs to take a task over.
type run struct {
	Follower   string    `json:"follower"`
	LeaseUntil time.Time `json:"lease_until"`
	// Tool, ID, Session and Revision are the upstream's.
	Tool     string        `json:"tool"`
	ID       string        `json:"id"`
	Session  string        `json:"session,omitempty"`
	Revision string        `json:"revision"`
	Record   ledger.Record `json:"record"`
}

// An input is a request of a task's, and the client's answer once there is one.
type input struct {
	Request json.RawMessage `json:"request"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   json.RawMessage `json:"error,omitempty"`
	// Delivered says that the upstream has the answer, though it may still list the request.
	Delivered bool `json:"delivered,omitempty"`
}

func (i input) answered() bool { return i.Result != nil || i.Error != nil }

var idPattern = regexp.MustCompile(`^[0-9a-f]+-[A-Z2-7]+$`)

// newTask gives a task an id that starts with that of its call's record.
func newTask(p *peer.Peer, call outcome.Call) *task {
	now := time.Now()
	return &task{
		ID: call.ID + "-" + rand.Text(), Listing: listingOf(p), Status: working, Created: now, Updated: now,
		TTL: maxLifetime, PollInterval: defaultPoll, Expires: now.Add(maxLifetime + time.Hour), Call: call,
	}
}

// listingOf keeps callers that have no identity from listing each other's tasks.
func listingOf(p *peer.Peer) string {
	if p.Request.Owner.ID != "" {
		return ""
	}
	return ledger.Digest(wire.String(p.SessionID()))
}

// unanswered returns the requests that wait for the client.
func (t *task) unanswered() (requests wire.Object) {
	for _, key := range slices.Sorted(maps.Keys(t.Inputs)) {
		if !t.Inputs[key].answered() && !t.Status.terminal() {
			requests = append(requests, wire.Member{Key: key, Value: t.Inputs[key].Request})
		}
	}
	return requests
}

// describe returns MCP's Task, in the extension's form or in that of 2025-11-25.
func (t *task) describe(extension bool) wire.Object {
	status, unit := t.Status, ""
	if extension {
		unit = "Ms"
	}
	if t.unanswered() != nil {
		status = inputRequired
	} else if status == completed && t.ToolError && !extension {
		status = failed
	}
	const layout = "2006-01-02T15:04:05.000Z"
	fields := wire.Object{
		{Key: "taskId", Value: wire.String(t.ID)},
		{Key: "status", Value: wire.String(string(status))},
		{Key: "createdAt", Value: wire.String(t.Created.UTC().Format(layout))},
		{Key: "lastUpdatedAt", Value: wire.String(t.Updated.UTC().Format(layout))},
		{Key: "ttl" + unit, Value: strconv.AppendInt(nil, t.TTL.Milliseconds(), 10)},
		{Key: "pollInterval" + unit, Value: strconv.AppendInt(nil, t.PollInterval.Milliseconds(), 10)},
	}
	if t.Message != "" {
		fields = fields.With("statusMessage", wire.String(t.Message))
	}
	return fields
}

// created returns the result of the call that made the task. It always says
// "working", as 2025-11-25 demands, and tasks/get has the rest.
func (t task) created(extension bool, meta json.RawMessage) json.RawMessage {
	t.Status, t.Inputs = working, nil
	if extension {
		return t.describe(true).With("resultType", wire.String("task")).With("_meta", meta).JSON()
	}
	return wire.Object{{Key: "task", Value: t.describe(false).JSON()}, {Key: "_meta", Value: meta}}.JSON()
}

// relateTo names a task in the _meta of a result or of params. With no id, it
// takes the name out: an upstream's id means nothing to a client.
func relateTo(id string, value json.RawMessage) json.RawMessage {
	fields, err := wire.ParseObject(value)
	if err != nil && !wire.Absent(value) {
		return value
	}
	meta := fields.Object("_meta")
	switch {
	case id != "":
		return fields.With("_meta", meta.With(wire.MetaRelatedTask, wire.Object{{Key: "taskId", Value: wire.String(id)}}.JSON()).JSON()).JSON()
	case meta.Get(wire.MetaRelatedTask) == nil:
		return value
	case len(meta) == 1:
		return fields.Without("_meta").JSON()
	}
	return fields.With("_meta", meta.Without(wire.MetaRelatedTask).JSON()).JSON()
}

// milliseconds reads a time that a peer gave, and keeps it within bounds.
func milliseconds(value json.RawMessage, absent, least, most time.Duration) time.Duration {
	n, err := strconv.ParseFloat(string(value), 64)
	if err != nil {
		return absent
	}
	return time.Duration(min(max(n*float64(time.Millisecond), float64(least)), float64(most)))
}

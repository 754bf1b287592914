package tasks

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/mcpgate/mcpgate/internal/ledger"
)

// Servers drop a session's tasks with it. So a connection that closes, because it was
// evicted, reloaded or stopped, leaves its HTTP session open while tasks run in it.
// The last of those tasks to end then deletes the session, in whichever process.

// sessionOwner names the remote's session where tasks are counted or listed by owner.
func (r *remote) sessionOwner() string { return fmt.Sprintf("session %q %q", r.upstream, r.Session) }

// holdSession counts a task in its session, until [Manager.releaseSession].
func (m *Manager) holdSession(r *remote) { m.count(r.sessionOwner(), 1) }

// handOverSession notes in the ledger that a task which is left to another process
// keeps a session open. All notes must be written before any of the tasks is let go.
func (f *follower) handOverSession() {
	if r := f.remote; r.sessionLeft.Load() {
		note := ledger.TaskKey{Owner: r.sessionOwner(), ID: f.key.ID}
		if err := f.m.Audit.Ledger.Tasks.Add(f.m.ctx, note, []byte("{}"), time.Now().Add(maxLifetime)); err != nil {
			f.m.Log.Warn("cannot note that a task keeps a session open", "upstream", r.upstream, "error", err)
		}
	}
}

// clearHandOver removes the note of a task that has ended, if another process wrote one.
func (f *follower) clearHandOver(ctx context.Context) {
	note := ledger.TaskKey{Owner: f.remote.sessionOwner(), ID: f.key.ID}
	expire := func(body []byte) ([]byte, time.Time, error) { return body, time.Unix(0, 0), nil }
	if f.remote.Session != "" && f.m.Audit.Ledger.Tasks.Update(ctx, note, expire) == nil {
		f.remote.sessionLeft.Store(true)
	}
}

// releaseSession stops counting a task that has ended. If that was the last in a
// session that was left open, it deletes the session.
func (m *Manager) releaseSession(ctx context.Context, r *remote) {
	if m.count(r.sessionOwner(), -1) > 0 || !r.sessionLeft.Load() {
		return
	}
	if l := m.Audit.Ledger; l != nil {
		if others, err := l.Tasks.List(ctx, ledger.TaskKey{Owner: r.sessionOwner()}, 1); err != nil || len(others) > 0 {
			return
		}
	}
	r.send(ctx, commandTimeout, http.MethodDelete) // As with any session, a server may refuse.
}

package catalog

import (
	"github.com/mcpgate/mcpgate/internal/wire"
)

// TaskSupport says whether a call of a tool can become a task at its upstream.
type TaskSupport int

// The kinds of support.
const (
	TasksForbidden TaskSupport = iota
	TasksUnknown               // the server is starting, and may have the extension
	TasksOptional              // the client decides
	TasksRequired
	TasksByServer // the server has the extension, and decides for each call
)

// Declared reports whether the tool or its server has said that it has tasks.
func (s TaskSupport) Declared() bool { return s > TasksUnknown }

// taskSupport returns how each of the upstream's tools supports tasks.
func (u *Upstream) taskSupport() func(*Tool) TaskSupport {
	extension := u.Listing.Revision == string(wire.Stateless) && !wire.Absent(u.Capability("extensions").Get(wire.ExtensionTasks))
	return func(t *Tool) TaskSupport {
		switch declared := t.Fields.Object("execution").Text("taskSupport"); {
		case extension:
			return TasksByServer
		case declared == "required":
			return TasksRequired
		case declared == "optional":
			return TasksOptional
		case u.Listing.Revision == "" && (u.Phase.Starting() || u.ListedFromPin()):
			return TasksUnknown
		}
		return TasksForbidden
	}
}

// withTaskSupport lists a tool that has tasks as one for which they are optional.
// The gateway runs a task for a client that asks for none, and clients refuse to
// make a plain call of a tool that says "required".
func (v *View) withTaskSupport(e *Entry, definition wire.Object) wire.Object {
	if !e.Tasks.Declared() {
		return definition
	}
	if in := v.Peer.Request; definition.Get("execution") == nil && (in == nil || !in.Client.Revision.HasCoreTasks()) {
		return definition
	}
	return definition.With("execution", definition.Object("execution").With("taskSupport", wire.String("optional")).JSON())
}

// Package tasktest is an MCP server with tasks, for tests. It has the tools that the
// conformance suite's scenarios for tasks ask for, and speaks streamable HTTP.
package tasktest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// A Server has tasks as the extension does or, if it is not Stateless, as 2025-11-25
// does. As in the SDKs of that revision, a task then belongs to its session.
type Server struct {
	Stateless bool

	mu       sync.Mutex
	sessions map[string]bool
	tasks    []*task
}

// A request is what the handlers need of one.
type request struct {
	wire.Message
	params  wire.Object
	session string
	// takesTasks says that the client declared the extension, or asked for a task.
	takesTasks bool
}

// ServeHTTP answers with JSON, but for tasks/result, whose stream has the requests for input.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	m, err := wire.Parse(body)
	in := request{Message: m, session: r.Header.Get(wire.HeaderSession)}
	in.params, _ = wire.ParseObject(m.Params)
	in.takesTasks = in.params.Get("task") != nil
	if s.Stateless {
		in.takesTasks = wire.HasExtension(in.params.Object("_meta").Object(wire.MetaCapabilities), wire.ExtensionTasks)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case in.session != "" && !s.sessions[in.session]:
		w.WriteHeader(http.StatusNotFound)
	case r.Method == http.MethodDelete:
		delete(s.sessions, in.session)
	case err != nil:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case !m.IsRequest():
		for _, t := range s.tasks {
			if m.IsResponse() && t.session == in.session {
				t.takeResponse(m)
			}
		}
		w.WriteHeader(http.StatusAccepted)
	case m.Method == wire.MethodTaskResult && !s.Stateless && s.find(in) != nil:
		s.streamResult(w, r, in)
	default:
		result, err := s.answer(w.Header(), r.Header, in)
		if s.Stateless && err == nil {
			result = wire.Stateless.Result(m.Method, result)
		}
		w.Header().Set("Content-Type", "application/json")
		if code := wire.ReadError(wire.Response(nil, nil, err).Error).Code; code == wire.CodeHeaderMismatch || code == wire.CodeMissingCapability {
			w.WriteHeader(http.StatusBadRequest)
		}
		_, _ = w.Write(wire.Response(m.ID, result, err).JSON())
	}
}

func (s *Server) answer(out, header http.Header, in request) (json.RawMessage, error) {
	if s.Stateless {
		if err := wire.CheckHeaders(header, in.Method, in.params); err != nil {
			return nil, err
		}
	}
	switch {
	case in.Method == wire.MethodDiscover && s.Stateless:
		return json.RawMessage(`{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{},"extensions":{"` + wire.ExtensionTasks + `":{}}}}`), nil
	case in.Method == wire.MethodInitialize && !s.Stateless:
		if s.sessions == nil {
			s.sessions = map[string]bool{}
		}
		out.Set(wire.HeaderSession, rand.Text())
		s.sessions[out.Get(wire.HeaderSession)] = true
		return json.RawMessage(`{"protocolVersion":"2025-11-25","capabilities":{"tools":{},"tasks":{"cancel":{},"requests":{"tools":{"call":{}}}}}}`), nil
	case in.Method == wire.MethodListTools:
		return s.listTools(), nil
	case in.Method == wire.MethodCallTool:
		return s.callTool(in)
	case in.Method != wire.MethodGetTask && in.Method != wire.MethodCancelTask && (in.Method != wire.MethodUpdateTask || !s.Stateless):
		return nil, wire.MethodNotFound(in.Method)
	case s.Stateless && !in.takesTasks:
		return nil, wire.MissingExtension(wire.ExtensionTasks)
	case s.Stateless && header.Get(wire.HeaderName) == "":
		return nil, wire.Errorf(wire.CodeHeaderMismatch, "the header %s is missing", wire.HeaderName)
	}

	t := s.find(in)
	switch {
	case t == nil:
		return nil, wire.Errorf(wire.CodeInvalidParams, "task not found")
	case in.Method == wire.MethodUpdateTask:
		for _, response := range in.params.Object("inputResponses") {
			t.takeInput(response.Key, response.Value)
		}
	case in.Method == wire.MethodCancelTask && !t.ended():
		t.cancelled = true
	}
	if s.Stateless && in.Method != wire.MethodGetTask {
		return json.RawMessage("{}"), nil
	}
	return t.describe(s.Stateless).JSON(), nil
}

func (s *Server) find(in request) *task {
	for _, t := range s.tasks {
		if t.id == in.params.Text("taskId") && t.session == in.session {
			return t
		}
	}
	return nil
}

// Statuses returns the status of each task that was ever made, in order.
func (s *Server) Statuses() (statuses []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.tasks {
		statuses = append(statuses, t.describe(s.Stateless).Text("status"))
	}
	return statuses
}

// Sessions returns how many sessions are open.
func (s *Server) Sessions() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.sessions)
}

func sendEvent(w http.ResponseWriter, m wire.Message) {
	fmt.Fprintf(w, "data: %s\n\n", m.JSON())
	_ = http.NewResponseController(w).Flush()
}

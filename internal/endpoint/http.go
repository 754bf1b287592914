package endpoint

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"strings"
	"sync"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// ServeHTTP is the streamable HTTP transport.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.httpHandler.ServeHTTP(w, r) }

func (s *Server) route(w http.ResponseWriter, r *http.Request) {
	if scope := r.PathValue(ScopeWildcard); scope != "" && !s.cfg.HasScope(scope) {
		writeError(w, http.StatusNotFound, nil, "there is no upstream %.128q; all of them together are at /mcp", scope)
		return
	}
	hasSessions := wire.Revision(r.Header.Get(wire.HeaderRevision)) != wire.Stateless
	switch {
	case r.Method == http.MethodPost:
		s.servePost(w, r)
	case r.Method == http.MethodGet && hasSessions:
		s.withSession(w, r, nil, func(session *Session) { serveEventStream(w, r, session) })
	case r.Method == http.MethodDelete && hasSessions:
		s.withSession(w, r, nil, func(session *Session) {
			s.endSession(session, errClientGone)
			s.deleteStoredSession(r.Context(), session)
			w.WriteHeader(http.StatusNoContent)
		})
	case r.Method == http.MethodOptions:
		w.WriteHeader(http.StatusNoContent)
	default:
		w.Header().Set("Allow", "GET, POST, DELETE, OPTIONS")
		writeError(w, http.StatusMethodNotAllowed, nil, "send MCP messages with POST")
	}
}

func (s *Server) servePost(w http.ResponseWriter, r *http.Request) {
	body, ok := readBody(w, r)
	if !ok {
		return
	}
	var m wire.Message
	batch, isBatch, err := wire.Split(body)
	if !isBatch {
		m, err = wire.Parse(body)
	}
	if err != nil {
		writeJSON(w, http.StatusBadRequest, wire.Response(m.ID, nil, err).JSON())
		return
	}
	transport := transportInfoOf(r)
	if r.Header.Get(wire.HeaderSession) == "" || m.Method == wire.MethodInitialize || wire.Revision(r.Header.Get(wire.HeaderRevision)) == wire.Stateless {
		request, err := transport.parseRequest(m)
		switch {
		case err != nil:
			writeJSON(w, http.StatusBadRequest, wire.Response(m.ID, nil, err).JSON())
			return
		case isStateless(request) && !isBatch:
			s.serveStatelessPost(w, r, m, request, transport)
			return
		case m.IsRequest() && m.Method == wire.MethodInitialize:
			s.serveInitialize(w, r, m, transport)
			return
		}
	}
	s.withSession(w, r, m.ID, func(session *Session) {
		response := newResponse(w, r)
		transport.queue = response.queue
		var reply replyFunc
		if !isBatch {
			reply = session.receive(m, transport)
		} else if reply, err = session.receiveBatch(batch, transport); err != nil {
			response.finish(http.StatusBadRequest, wire.Response(nil, nil, err).JSON())
			return
		}
		var message json.RawMessage
		if reply != nil {
			message = reply()
		}
		response.finish(http.StatusOK, message)
	})
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, bool) {
	// A web page can post form and text types without a CORS preflight.
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != "application/json" {
		writeError(w, http.StatusUnsupportedMediaType, nil, "send the header Content-Type: application/json")
		return nil, false
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxMessageBytes))
	if _, exceeded := errors.AsType[*http.MaxBytesError](err); exceeded {
		m, _ := wire.Parse(body) // The part that was read may hold the id.
		writeError(w, http.StatusRequestEntityTooLarge, m.ID, "%v", tooLarge())
	} else if err != nil {
		writeError(w, http.StatusBadRequest, nil, "cannot read the request's body: %v", err)
	}
	return body, err == nil
}

func (s *Server) serveStatelessPost(w http.ResponseWriter, r *http.Request, m wire.Message, request Request, transport transportInfo) {
	if !m.IsRequest() {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	if err := readClientMeta(&request, transport); err != nil {
		writeJSON(w, http.StatusBadRequest, wire.Response(m.ID, nil, err).JSON())
		return
	}
	// A stateless client cancels a request by closing the connection.
	ctx, cancel := context.WithCancelCause(s.ctx)
	defer cancel(nil)
	defer context.AfterFunc(r.Context(), func() { cancel(errCancelled) })()
	response := newResponse(w, r)
	transport.queue = response.queue
	result, err := s.serve(ctx, m.ID, request, transport)
	response.finish(statusOf(err), wire.Response(m.ID, result, err).JSON())
}

func (s *Server) serveInitialize(w http.ResponseWriter, r *http.Request, m wire.Message, transport transportInfo) {
	session, err := s.openSession(transport)
	if err != nil {
		writeJSON(w, http.StatusServiceUnavailable, wire.Response(m.ID, nil, err).JSON())
		return
	}
	defer s.releaseSession(session)
	message := session.receive(m, transport)()
	if session.currentClient().Revision == "" {
		s.endSession(session, errClientGone)
	} else {
		s.saveSession(r.Context(), session)
		w.Header().Set(wire.HeaderSession, session.id)
	}
	writeJSON(w, http.StatusOK, message)
}

// withSession runs serve in the session that r names, or writes an error.
func (s *Server) withSession(w http.ResponseWriter, r *http.Request, id json.RawMessage, serve func(*Session)) {
	if revision := wire.Revision(r.Header.Get(wire.HeaderRevision)); revision != "" && !revision.HasHandshake() {
		writeError(w, http.StatusBadRequest, id, "mcpgate has no sessions of protocol revision %.32q; use one of %s",
			revision, strings.Join(wire.Supported()[1:], ", "))
		return
	}
	sessionID := r.Header.Get(wire.HeaderSession)
	if sessionID == "" {
		writeError(w, http.StatusBadRequest, id, "POST initialize first, then send the %s header of its response with each request", wire.HeaderSession)
		return
	}
	session, err := s.findSession(r.Context(), sessionID, transportInfoOf(r))
	if err != nil {
		writeError(w, http.StatusServiceUnavailable, id, "%v", err)
		return
	} else if session == nil {
		writeError(w, http.StatusNotFound, id, "the session is unknown or has expired; send initialize again")
		return
	}
	// MCP says that a broken connection is not a cancellation, so the request keeps
	// running. It no longer keeps the session from expiring, and ends with it.
	release := sync.OnceFunc(func() { s.releaseSession(session) })
	defer release()
	defer context.AfterFunc(r.Context(), release)()
	serve(session)
}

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
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.front.ServeHTTP(w, r) }

// ForClients opens next to the same hosts and web origins as the endpoint.
func (s *Server) ForClients(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := s.guard.admit(w, r); err != nil {
			s.cfg.Log.Warn("refused a request", "reason", err)
			refuse(w, http.StatusForbidden, nil, "%v", err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *Server) route(w http.ResponseWriter, r *http.Request) {
	if scope := r.PathValue(ScopeWildcard); scope != "" && !s.cfg.HasScope(scope) {
		refuse(w, http.StatusNotFound, nil, "there is no upstream %.128q; all of them together are at /mcp", scope)
		return
	}
	hasSessions := wire.Revision(r.Header.Get(wire.HeaderRevision)) != wire.Stateless
	switch {
	case r.Method == http.MethodPost:
		s.post(w, r)
	case r.Method == http.MethodGet && hasSessions:
		s.inSession(w, r, nil, func(session *Session) { stream(w, r, session) })
	case r.Method == http.MethodDelete && hasSessions:
		s.inSession(w, r, nil, func(session *Session) {
			s.end(session, errClientGone)
			s.forget(r.Context(), session)
			w.WriteHeader(http.StatusNoContent)
		})
	case r.Method == http.MethodOptions:
		w.WriteHeader(http.StatusNoContent)
	default:
		w.Header().Set("Allow", "GET, POST, DELETE, OPTIONS")
		refuse(w, http.StatusMethodNotAllowed, nil, "send MCP messages with POST")
	}
}

func (s *Server) post(w http.ResponseWriter, r *http.Request) {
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
		respond(w, http.StatusBadRequest, wire.Response(m.ID, nil, err).JSON())
		return
	}
	via := carrierOf(r)
	if r.Header.Get(wire.HeaderSession) == "" || m.Method == wire.MethodInitialize || wire.Revision(r.Header.Get(wire.HeaderRevision)) == wire.Stateless {
		request, err := via.request(m)
		switch {
		case err != nil:
			respond(w, http.StatusBadRequest, wire.Response(m.ID, nil, err).JSON())
			return
		case isStateless(request) && !isBatch:
			s.postStateless(w, r, m, request, via)
			return
		case m.IsRequest() && m.Method == wire.MethodInitialize:
			s.handshake(w, r, m, via)
			return
		}
	}
	s.inSession(w, r, m.ID, func(session *Session) {
		response := newResponse(w, r)
		via.out = response.out
		var work reply
		if !isBatch {
			work = session.accept(m, via)
		} else if work, err = session.acceptBatch(batch, via); err != nil {
			response.finish(http.StatusBadRequest, wire.Response(nil, nil, err).JSON())
			return
		}
		var answer json.RawMessage
		if work != nil {
			answer = work()
		}
		response.finish(http.StatusOK, answer)
	})
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, bool) {
	// A web page can post any other type without the browser asking us first.
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		refuse(w, http.StatusUnsupportedMediaType, nil, "send the header Content-Type: application/json")
		return nil, false
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxMessageBytes))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		m, _ := wire.Parse(body) // The part that was read may hold the id.
		refuse(w, http.StatusRequestEntityTooLarge, m.ID, "%v", tooLarge())
	} else if err != nil {
		refuse(w, http.StatusBadRequest, nil, "cannot read the request's body: %v", err)
	}
	return body, err == nil
}

func (s *Server) postStateless(w http.ResponseWriter, r *http.Request, m wire.Message, request Request, via carrier) {
	if !m.IsRequest() {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	if err := identify(&request, via); err != nil {
		respond(w, http.StatusBadRequest, wire.Response(m.ID, nil, err).JSON())
		return
	}
	// In this era, closing the connection is how a client cancels.
	ctx, cancel := context.WithCancelCause(s.life)
	defer cancel(nil)
	defer context.AfterFunc(r.Context(), func() { cancel(errCancelled) })()
	response := newResponse(w, r)
	via.out = response.out
	result, err := s.serve(ctx, m.ID, request, via)
	response.finish(statusOf(err), wire.Response(m.ID, result, err).JSON())
}

func (s *Server) handshake(w http.ResponseWriter, r *http.Request, m wire.Message, via carrier) {
	session, err := s.open(via)
	if err != nil {
		respond(w, http.StatusServiceUnavailable, wire.Response(m.ID, nil, err).JSON())
		return
	}
	defer s.release(session)
	answer := session.accept(m, via)()
	if session.peer().Revision == "" {
		s.end(session, errClientGone)
	} else {
		s.save(r.Context(), session)
		w.Header().Set(wire.HeaderSession, session.id)
	}
	respond(w, http.StatusOK, answer)
}

// inSession runs serve in the session that the request names, or refuses it.
func (s *Server) inSession(w http.ResponseWriter, r *http.Request, id json.RawMessage, serve func(*Session)) {
	if revision := wire.Revision(r.Header.Get(wire.HeaderRevision)); revision != "" && !revision.HasHandshake() {
		refuse(w, http.StatusBadRequest, id, "mcpgate has no sessions of protocol revision %.32q; use one of %s",
			revision, strings.Join(wire.Supported()[1:], ", "))
		return
	}
	sessionID := r.Header.Get(wire.HeaderSession)
	if sessionID == "" {
		refuse(w, http.StatusBadRequest, id, "POST initialize first, then send the %s header of its response with each request", wire.HeaderSession)
		return
	}
	session, err := s.find(r.Context(), sessionID, carrierOf(r))
	if err != nil {
		refuse(w, http.StatusServiceUnavailable, id, "%v", err)
		return
	} else if session == nil {
		refuse(w, http.StatusNotFound, id, "the session is unknown or has expired; send initialize again")
		return
	}
	// MCP says that a broken connection is not a cancellation, so the request
	// runs on. It stops counting as activity, and so ends with the session.
	release := sync.OnceFunc(func() { s.release(session) })
	defer release()
	defer context.AfterFunc(r.Context(), release)()
	serve(session)
}

package endpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// keepAlive is shorter than the idle timeout of common proxies and clients.
const keepAlive = 25 * time.Second

// ServeHTTP is the streamable HTTP transport.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := s.guard.admit(w, r); err != nil {
		s.cfg.Log.Warn("refused a request", "reason", err)
		refuse(w, http.StatusForbidden, nil, "%v", err)
		return
	}
	switch r.Method {
	case http.MethodPost:
		s.post(w, r)
	case http.MethodGet:
		s.inSession(w, r, nil, func(session *session) { stream(w, r, session) })
	case http.MethodDelete:
		s.inSession(w, r, nil, func(session *session) {
			s.end(session, errClientGone)
			w.WriteHeader(http.StatusNoContent)
		})
	case http.MethodOptions:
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
	switch {
	case err != nil:
		respond(w, http.StatusBadRequest, wire.Response(m.ID, nil, err).JSON())
	case isBatch:
		s.inSession(w, r, nil, func(session *session) {
			reply, err := session.acceptBatch(batch, carrierOf(r))
			if err != nil {
				respond(w, http.StatusBadRequest, wire.Response(nil, nil, err).JSON())
				return
			}
			answer(w, reply)
		})
	case m.IsRequest() && m.Method == wire.MethodDiscover:
		answer(w, ready(m.ID, nil, noDiscovery()))
	case m.IsRequest() && m.Method == wire.MethodInitialize:
		s.handshake(w, m, carrierOf(r))
	default:
		s.inSession(w, r, m.ID, func(session *session) { answer(w, session.accept(m, carrierOf(r))) })
	}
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

func (s *Server) handshake(w http.ResponseWriter, m wire.Message, via carrier) {
	session, err := s.open(via.owner.ID)
	if err != nil {
		respond(w, http.StatusServiceUnavailable, wire.Response(m.ID, nil, err).JSON())
		return
	}
	defer s.release(session)
	reply := session.accept(m, via)
	if session.peer().Revision == "" {
		s.end(session, errClientGone)
	} else {
		w.Header().Set(wire.HeaderSession, session.id)
	}
	answer(w, reply)
}

// inSession runs serve in the session that the request names, or refuses it.
func (s *Server) inSession(w http.ResponseWriter, r *http.Request, id json.RawMessage, serve func(*session)) {
	if revision := wire.Revision(r.Header.Get(wire.HeaderRevision)); revision != "" && !revision.IsSupported() {
		refuse(w, http.StatusBadRequest, id, "mcpgate does not speak protocol revision %.32q; use one of %s",
			revision, strings.Join(wire.Supported(), ", "))
		return
	}
	sessionID := r.Header.Get(wire.HeaderSession)
	if sessionID == "" {
		refuse(w, http.StatusBadRequest, id, "POST initialize first, then send the %s header of its response with each request", wire.HeaderSession)
		return
	}
	session, ok := s.hold(sessionID, carrierOf(r).owner.ID)
	if !ok {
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

func answer(w http.ResponseWriter, r reply) {
	if r != nil {
		if response := r(); response != nil {
			respond(w, http.StatusOK, response)
			return
		}
	}
	w.WriteHeader(http.StatusAccepted)
}

// stream sends a session's notifications until either side has had enough.
func stream(w http.ResponseWriter, r *http.Request, session *session) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	control := http.NewResponseController(w)
	ticker := time.NewTicker(keepAlive)
	defer ticker.Stop()
	// A failed write also fails the flush that follows it.
	for control.Flush() == nil {
		select {
		case <-r.Context().Done():
			return
		case <-session.life.Done():
			return
		case <-ticker.C:
			_, _ = io.WriteString(w, ": keep-alive\n\n")
		case <-session.hasNews:
			for _, message := range session.takeNews() {
				_, _ = fmt.Fprintf(w, "event: message\ndata: %s\n\n", message)
			}
		}
	}
}

func refuse(w http.ResponseWriter, status int, id json.RawMessage, format string, args ...any) {
	respond(w, status, wire.Response(id, nil, wire.Errorf(wire.CodeInvalidRequest, format, args...)).JSON())
}

func respond(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // If the client has gone, there is nobody to tell.
}

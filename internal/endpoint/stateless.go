package endpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// isStateless reports whether a request outside a session is of the newer era.
func isStateless(r Request) bool {
	if r.Meta.Get(wire.MetaRevision) != nil || r.Method == wire.MethodDiscover {
		return true
	}
	return r.Method != wire.MethodInitialize && wire.Revision(r.Header.Get(wire.HeaderRevision)) == wire.Stateless
}

// identify reads from a stateless request what a handshake would have said.
func identify(r *Request, via carrier) error {
	revision, capabilities := wire.Revision(r.Meta.Text(wire.MetaRevision)), r.Meta.Object(wire.MetaCapabilities)
	switch {
	case revision == "" || capabilities == nil:
		return wire.Errorf(wire.CodeInvalidParams, "params: _meta must hold %q and %q; or else send initialize first", wire.MetaRevision, wire.MetaCapabilities)
	case r.Header != nil && r.Header.Get(wire.HeaderRevision) != string(revision):
		return wire.Errorf(wire.CodeHeaderMismatch, "the header %s must repeat the revision in _meta", wire.HeaderRevision)
	case revision != wire.Stateless:
		data := wire.Object{{Key: "supported", Value: supported()}, {Key: "requested", Value: wire.String(fmt.Sprintf("%.64s", revision))}}
		return wire.ErrorWithData(wire.CodeBadRevision, "mcpgate speaks "+strings.Join(wire.Supported(), ", ")+"; all but the first open with initialize", data)
	}
	r.Client = via.client(revision, r.Meta.Object(wire.MetaClient), capabilities)
	if r.LogLevel = r.Meta.Text(wire.MetaLogLevel); r.LogLevel != "" && wire.Severity(r.LogLevel) == 0 {
		return badLevel(r.LogLevel)
	}
	if r.Header != nil {
		return wire.CheckHeaders(r.Header, r.Method, r.Params)
	}
	return nil
}

func badLevel(level string) error {
	return wire.Errorf(wire.CodeInvalidParams, "%.32q is not a log level, such as debug, info, warning or error", level)
}

func supported() json.RawMessage {
	var revisions []json.RawMessage
	for _, revision := range wire.Supported() {
		revisions = append(revisions, wire.String(revision))
	}
	return wire.Array(revisions...)
}

// statusOf returns the HTTP status that the stateless era gives an outcome.
func statusOf(err error) int {
	if errors.Is(err, errDraining) {
		return http.StatusServiceUnavailable
	}
	if e, ok := errors.AsType[*wire.Error](err); ok {
		switch e.Code {
		case wire.CodeMethodNotFound:
			return http.StatusNotFound
		case wire.CodeHeaderMismatch, wire.CodeMissingCapability, wire.CodeBadRevision:
			return http.StatusBadRequest
		}
	}
	return http.StatusOK
}

func (s *Server) serveStateless(ctx context.Context, id json.RawMessage, r Request) (json.RawMessage, error) {
	switch r.Method {
	case wire.MethodInitialize, wire.MethodPing, wire.MethodSetLevel, wire.MethodSubscribe, wire.MethodUnsubscribe, wire.MethodRootsChanged:
		return nil, wire.Errorf(wire.CodeMethodNotFound, "protocol revision %s has no method %s", wire.Stateless, r.Method)
	case wire.MethodDiscover:
		description, err := s.handle(ctx, r)
		if err != nil {
			return nil, err
		}
		return wire.Append(description,
			wire.Member{Key: "supportedVersions", Value: supported()},
			wire.Member{Key: "_meta", Value: wire.Object{{Key: wire.MetaServer, Value: wire.Self()}}.JSON()}), nil
	case wire.MethodListen:
		return s.listen(ctx, id, r)
	}
	if _, ok := wire.Subject(r.Method, r.Params); ok {
		return s.suspendable(ctx, r)
	}
	return s.handle(ctx, r)
}

// listen serves subscriptions/listen until either side has had enough.
func (s *Server) listen(ctx context.Context, id json.RawMessage, r Request) (json.RawMessage, error) {
	filter := r.Params.Object("notifications")
	if filter == nil || r.back.out == nil {
		return nil, wire.Errorf(wire.CodeInvalidParams, `say in "notifications" what to listen for, and accept text/event-stream`)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.accepting, cancel)()
	if r.Session != nil {
		defer context.AfterFunc(r.Session.reading, cancel)()
	}
	box := newMailbox(ctx)
	box.tag, box.wants = id, map[string]bool{}
	var agreed wire.Object
	for _, change := range wire.ListChanges() {
		if value := filter.Get(change.Filter); string(value) == "true" {
			box.wants[change.Method] = true
			agreed = agreed.With(change.Filter, value)
		}
	}
	if err := s.addListener(box); err != nil {
		return nil, err
	}
	defer s.removeListener(box)
	if uris := s.subscribe(ctx, r, box, filter.Get("resourceSubscriptions")); len(uris) > 0 {
		agreed = agreed.With("resourceSubscriptions", wire.Array(uris...))
	}

	r.back.out.send(box.notification(wire.MethodAcknowledged, wire.Object{{Key: "notifications", Value: agreed.JSON()}}.JSON()))
	for {
		select {
		case <-box.hasNews:
			for _, message := range box.take() {
				r.back.out.send(message)
			}
		case <-ctx.Done():
			return wire.Object{{Key: "_meta", Value: wire.Object{{Key: wire.MetaSubscription, Value: id}}.JSON()}}.JSON(), nil
		}
	}
}

// subscribe returns those of the URIs that the handler agrees to.
func (s *Server) subscribe(ctx context.Context, r Request, box *Mailbox, list json.RawMessage) (agreed []json.RawMessage) {
	uris, _ := wire.ParseArray(list)
	for _, uri := range uris[:min(len(uris), maxNews)] {
		r.Method, r.Params, r.Mailbox = wire.MethodSubscribe, wire.Object{{Key: "uri", Value: uri}}, box
		if _, err := s.handle(ctx, r); err == nil {
			agreed = append(agreed, uri)
		}
	}
	return agreed
}

func (s *Server) addListener(box *Mailbox) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.listeners) >= maxSessions {
		return fmt.Errorf("%d clients are listening already; try again later", maxSessions)
	}
	s.listeners[box] = true
	return nil
}

func (s *Server) removeListener(box *Mailbox) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.listeners, box)
}

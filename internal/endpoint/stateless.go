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

// isStateless reports whether a request outside a session uses the stateless
// revision.
func isStateless(r Request) bool {
	if r.Meta.Get(wire.MetaRevision) != nil || r.Method == wire.MethodDiscover {
		return true
	}
	return r.Method != wire.MethodInitialize && wire.Revision(r.Header.Get(wire.HeaderRevision)) == wire.Stateless
}

// readClientMeta sets the client and log level of a stateless request from its
// _meta, and checks that the HTTP headers match the body.
func readClientMeta(r *Request, transport transportInfo) error {
	revision, capabilities := wire.Revision(r.Meta.Text(wire.MetaRevision)), r.Meta.Object(wire.MetaCapabilities)
	switch {
	case revision == "" || capabilities == nil:
		return wire.Errorf(wire.CodeInvalidParams, "params: _meta must hold %q and %q; or else send initialize first", wire.MetaRevision, wire.MetaCapabilities)
	case r.Header != nil && r.Header.Get(wire.HeaderRevision) != string(revision):
		return wire.Errorf(wire.CodeHeaderMismatch, "the header %s must repeat the revision in _meta", wire.HeaderRevision)
	case revision != wire.Stateless:
		data := wire.Object{{Key: "supported", Value: supportedVersions()}, {Key: "requested", Value: wire.String(fmt.Sprintf("%.64s", revision))}}
		return wire.ErrorWithData(wire.CodeBadRevision, "mcpgate speaks "+strings.Join(wire.Supported(), ", ")+"; all but the first open with initialize", data)
	}
	r.Client = transport.newClient(revision, r.Meta.Object(wire.MetaClient), capabilities)
	r.LogLevel = r.Meta.Text(wire.MetaLogLevel)
	if r.LogLevel != "" && wire.Severity(r.LogLevel) == 0 {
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

func supportedVersions() json.RawMessage {
	revisions, _ := json.Marshal(wire.Supported()) // Strings always marshal.
	return revisions
}

// statusOf returns the HTTP status for the outcome of a stateless request.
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
			wire.Member{Key: "supportedVersions", Value: supportedVersions()},
			wire.Member{Key: "_meta", Value: wire.Object{{Key: wire.MetaServer, Value: wire.Self()}}.JSON()}), nil
	case wire.MethodListen:
		return s.listen(ctx, id, r)
	}
	if _, ok := wire.Subject(r.Method, r.Params); ok {
		return s.serveResumable(ctx, r)
	}
	return s.handle(ctx, r)
}

// listen serves subscriptions/listen until the client leaves or the server
// drains.
func (s *Server) listen(ctx context.Context, id json.RawMessage, r Request) (json.RawMessage, error) {
	filter := r.Params.Object("notifications")
	if filter == nil || r.channel.queue == nil {
		return nil, wire.Errorf(wire.CodeInvalidParams, `say in "notifications" what to listen for, and accept text/event-stream`)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.acceptCtx, cancel)()
	if r.Session != nil {
		defer context.AfterFunc(r.Session.readCtx, cancel)()
	}
	mailbox := newMailbox(ctx)
	mailbox.subscriptionID, mailbox.listChanges = id, map[string]bool{}
	var accepted wire.Object
	for _, change := range wire.ListChanges() {
		if value := filter.Get(change.Filter); string(value) == "true" {
			mailbox.listChanges[change.Method] = true
			accepted = accepted.With(change.Filter, value)
		}
	}
	if err := s.addListener(mailbox); err != nil {
		return nil, err
	}
	defer s.removeListener(mailbox)
	if uris := s.subscribe(ctx, r, mailbox, filter.Get("resourceSubscriptions")); len(uris) > 0 {
		accepted = accepted.With("resourceSubscriptions", wire.Array(uris...))
	}
	if ids, err := s.watchTasks(ctx, r, mailbox, filter.Get("taskIds")); err != nil {
		return nil, err
	} else if len(ids) > 0 {
		accepted = accepted.With("taskIds", wire.Array(ids...))
	}

	r.channel.queue.send(mailbox.notification(wire.MethodAcknowledged, wire.Object{{Key: "notifications", Value: accepted.JSON()}}.JSON()))
	for {
		select {
		case <-mailbox.hasMessages:
			for _, message := range mailbox.takeAll() {
				r.channel.queue.send(message)
			}
		case <-ctx.Done():
			return wire.Object{{Key: "_meta", Value: wire.Object{{Key: wire.MetaSubscription, Value: id}}.JSON()}}.JSON(), nil
		}
	}
}

// subscribe subscribes to each URI, and returns those that the handler accepts.
func (s *Server) subscribe(ctx context.Context, r Request, mailbox *Mailbox, list json.RawMessage) (accepted []json.RawMessage) {
	uris, _ := wire.ParseArray(list)
	for _, uri := range uris[:min(len(uris), maxMailboxMessages)] {
		r.Method, r.Params, r.Mailbox = wire.MethodSubscribe, wire.Object{{Key: "uri", Value: uri}}, mailbox
		if _, err := s.handle(ctx, r); err == nil {
			accepted = append(accepted, uri)
		}
	}
	return accepted
}

func (s *Server) addListener(mailbox *Mailbox) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.listeners) >= maxSessions {
		return fmt.Errorf("%d clients are listening already; try again later", maxSessions)
	}
	s.listeners[mailbox] = true
	return nil
}

func (s *Server) removeListener(mailbox *Mailbox) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.listeners, mailbox)
}

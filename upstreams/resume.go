package upstreams

import (
	"bytes"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// maxResumeFailures is how many attempts in a row may fail to resume a request's stream.
const maxResumeFailures = 5

// resume waits for the answer to a request whose stream has ended early, as one
// of the handshake era may. It only ever sends a GET, so the request cannot run
// twice. If that does not bring the answer, it returns why the stream last ended.
func (t *streamable) resume(ctx context.Context, events *reader, request outgoing, ended error) (wire.Message, error) {
	for failures := 0; events.broken && failures < maxResumeFailures && sleep(ctx, events.pause(failures)) == nil; {
		response, err := t.get(ctx, events.resumption())
		if err != nil {
			failures++
			continue
		}
		var m wire.Message
		switch status := response.StatusCode; {
		case status == http.StatusOK && isEventStream(response):
			failures = 0
			m, ended = t.await(events, response, request)
		case isTemporary(status):
			failures++
		default:
			failures = maxResumeFailures
		}
		_ = response.Body.Close()
		if ended == nil {
			return m, nil
		}
	}
	return wire.Message{}, ended
}

// listen keeps the GET stream open for the life of the session.
func (t *streamable) listen(reopened func()) {
	events, worked := &reader{limit: t.limit}, false
	for attempts := 0; ; attempts++ {
		opened := time.Now()
		switch status, served := t.listenOnce(events, reopened); {
		case served:
			worked = true
			if events.retry > 0 || time.Since(opened) > maxListenPause {
				attempts = 0
			}
		case status == 0, isTemporary(status) && status != http.StatusInternalServerError:
		case events.lastID != "":
			events.lastID = "" // The server may have forgotten only the event.
		case isTemporary(status):
		default:
			// The stream is optional, and servers decline it with all sorts of
			// codes. If the server has served it before, it has lost the session.
			if worked && t.inSession() && (status == http.StatusNotFound || status == http.StatusBadRequest) {
				t.endSession(errSessionLost)
			}
			return
		}
		if sleep(t.session, events.pause(attempts)) != nil {
			return
		}
	}
}

// listenOnce reads the GET stream to its end. The status is 0 if there was no response.
func (t *streamable) listenOnce(events *reader, reopened func()) (status int, served bool) {
	response, err := t.get(t.session, events.resumption())
	if err != nil {
		return 0, false
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK || !isEventStream(response) {
		return response.StatusCode, false
	}
	reopened()
	for m, err := range events.messages(response) {
		if err != nil {
			t.log.Debug("cannot read the server's stream", "error", t.redactor.Error(err))
		} else if !m.IsResponse() {
			t.receive(m, nil)
		}
	}
	if !events.broken {
		events.lastID = "" // Resuming would bring the event that was too large again.
	}
	return response.StatusCode, true
}

// isTemporary reports whether a refused GET is worth repeating. A conflict means
// that our last stream still counts as open.
func isTemporary(status int) bool {
	return status >= 500 || status == http.StatusConflict || status == http.StatusTooManyRequests
}

// resumption returns the headers of a GET that continues what r has read.
func (r *reader) resumption() http.Header {
	if r.lastID == "" {
		return nil
	}
	return http.Header{"Last-Event-Id": {r.lastID}, "Accept": {"text/event-stream"}}
}

// pause returns the wait before a stream is opened again. It doubles with each
// attempt, and is never less than the server asked for.
func (r *reader) pause(attempts int) time.Duration {
	return max(r.retry, min(minListenPause<<min(attempts, 8), maxListenPause))
}

// A retryScanner is written a copy of an event stream, and finds its retry
// fields, which go-sse parses but does not report.
type retryScanner struct {
	retry *time.Duration
	line  []byte // the start of the current line
}

func (s *retryScanner) Write(p []byte) (int, error) {
	const longest = 32
	for rest := p; ; {
		end := bytes.IndexAny(rest, "\r\n")
		part := rest
		if end >= 0 {
			part = rest[:end]
		}
		s.line = append(s.line, part[:min(len(part), longest-len(s.line))]...)
		if end < 0 {
			return len(p), nil
		}
		if value, ok := bytes.CutPrefix(s.line, []byte("retry:")); ok {
			if ms, err := strconv.ParseUint(string(bytes.TrimSpace(value)), 10, 32); err == nil {
				*s.retry = time.Duration(ms) * time.Millisecond
			}
		}
		s.line, rest = s.line[:0], rest[end+1:]
	}
}

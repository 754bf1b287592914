package endpoint

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
)

const (
	// keepAlive is shorter than the idle timeout of common proxies and clients.
	keepAlive = 25 * time.Second
	// writeTimeout frees what a client that has stopped reading would hold.
	writeTimeout = time.Minute
)

// A response to a POST is plain JSON, unless something goes ahead of the answer
// or that is long in coming. Then it becomes an event stream.
type response struct {
	w         http.ResponseWriter
	out       *outbox // nil if the client takes no stream
	pulse     *time.Timer
	streaming bool
}

func newResponse(w http.ResponseWriter, r *http.Request) *response {
	p := &response{w: w}
	if accept := strings.Join(r.Header.Values("Accept"), ","); strings.Contains(accept, "text/event-stream") || strings.Contains(accept, "*/*") {
		p.out = &outbox{write: func(message json.RawMessage) {
			p.event(message)
			p.pulse.Reset(keepAlive)
		}}
		p.pulse = time.AfterFunc(time.Hour, func() { p.out.send(nil) })
		p.pulse.Reset(keepAlive) // Only now is p.pulse there for the timer to use.
	}
	return p
}

// event writes a message, or for nil a sign of life, and reports whether the
// client is still there.
func (p *response) event(message json.RawMessage) bool {
	control := http.NewResponseController(p.w)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
	// Left standing, the deadline would end an HTTP/2 stream that is merely idle.
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	p.startStream()
	if message == nil {
		_, _ = io.WriteString(p.w, ": keep-alive\n\n")
	} else {
		_, _ = fmt.Fprintf(p.w, "event: message\ndata: %s\n\n", message)
	}
	return control.Flush() == nil // A failed write also fails the flush.
}

func (p *response) startStream() {
	if !p.streaming {
		p.streaming = true
		p.w.Header().Set("Content-Type", "text/event-stream")
		p.w.Header().Set("Cache-Control", "no-store")
		p.w.Header().Set("X-Accel-Buffering", "no")
	}
}

// finish sends the answer, if there is one. It must be called.
func (p *response) finish(status int, answer json.RawMessage) {
	if p.out != nil {
		p.out.close()
		p.pulse.Stop()
	}
	switch {
	case answer != nil && p.streaming:
		p.event(answer)
	case answer != nil:
		respond(p.w, status, answer)
	case !p.streaming:
		p.w.WriteHeader(http.StatusAccepted)
	}
}

// stream sends a session's own messages until either side has had enough.
func stream(w http.ResponseWriter, r *http.Request, session *Session) {
	p := &response{w: w}
	p.startStream()
	ticker := time.NewTicker(keepAlive)
	defer ticker.Stop()
	for open := http.NewResponseController(w).Flush() == nil; open; {
		select {
		case <-r.Context().Done():
			return
		case <-session.life.Done():
			return
		case <-ticker.C:
			session.server.refresh(r, session)
			open = p.event(nil)
		case <-session.hasNews:
			for _, message := range session.take() {
				open = p.event(message)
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
	if len(body) > 4<<10 { // Anything smaller fits the socket's buffer.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
	}
	w.WriteHeader(status)
	_, _ = w.Write(body) // If the client has gone, there is nobody to tell.
}

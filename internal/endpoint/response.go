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
	// keepAliveInterval is below the idle timeout of common proxies and clients.
	keepAliveInterval = 25 * time.Second
	// writeTimeout ends a write to a client that has stopped reading.
	writeTimeout = time.Minute
)

// A response answers a POST with plain JSON. It becomes an event stream if
// another message must be sent first, or if a keep-alive falls due.
type response struct {
	w              http.ResponseWriter
	queue          *sendQueue // nil if the client accepts no event stream
	keepAliveTimer *time.Timer
	streaming      bool
}

func newResponse(w http.ResponseWriter, r *http.Request) *response {
	resp := &response{w: w}
	if accept := strings.Join(r.Header.Values("Accept"), ","); strings.Contains(accept, "text/event-stream") || strings.Contains(accept, "*/*") {
		resp.queue = &sendQueue{write: func(message json.RawMessage) {
			resp.writeEvent(message)
			resp.keepAliveTimer.Reset(keepAliveInterval)
		}}
		resp.keepAliveTimer = time.AfterFunc(time.Hour, func() { resp.queue.send(nil) })
		resp.keepAliveTimer.Reset(keepAliveInterval) // The timer must not fire before the field is set.
	}
	return resp
}

// writeEvent writes a message, or a keep-alive comment if message is nil. It
// reports whether the client is still connected.
func (resp *response) writeEvent(message json.RawMessage) bool {
	control := http.NewResponseController(resp.w)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
	// A deadline that stays set would end an HTTP/2 stream that is only idle.
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	resp.startStream()
	if message == nil {
		_, _ = io.WriteString(resp.w, ": keep-alive\n\n")
	} else {
		_, _ = fmt.Fprintf(resp.w, "event: message\ndata: %s\n\n", message)
	}
	return control.Flush() == nil // A failed write also fails the flush.
}

func (resp *response) startStream() {
	if !resp.streaming {
		resp.streaming = true
		resp.w.Header().Set("Content-Type", "text/event-stream")
		resp.w.Header().Set("Cache-Control", "no-store")
		resp.w.Header().Set("X-Accel-Buffering", "no")
	}
}

// finish sends the final message, if there is one. It must be called.
func (resp *response) finish(status int, message json.RawMessage) {
	if resp.queue != nil {
		resp.queue.close()
		resp.keepAliveTimer.Stop()
	}
	switch {
	case message != nil && resp.streaming:
		resp.writeEvent(message)
	case message != nil:
		writeJSON(resp.w, status, message)
	case !resp.streaming:
		resp.w.WriteHeader(http.StatusAccepted)
	}
}

// serveEventStream sends a session's mailbox until the client disconnects or the
// session ends.
func serveEventStream(w http.ResponseWriter, r *http.Request, session *Session) {
	resp := &response{w: w}
	resp.startStream()
	ticker := time.NewTicker(keepAliveInterval)
	defer ticker.Stop()
	for connected := http.NewResponseController(w).Flush() == nil; connected; {
		select {
		case <-r.Context().Done():
			return
		case <-session.ctx.Done():
			return
		case <-ticker.C:
			session.server.refreshSession(r, session)
			connected = resp.writeEvent(nil)
		case <-session.hasMessages:
			for _, message := range session.takeAll() {
				connected = resp.writeEvent(message)
			}
		}
	}
}

func writeError(w http.ResponseWriter, status int, id json.RawMessage, format string, args ...any) {
	writeJSON(w, status, wire.Response(id, nil, wire.Errorf(wire.CodeInvalidRequest, format, args...)).JSON())
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	if len(body) > 4<<10 { // Anything smaller fits the socket's buffer.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
	}
	w.WriteHeader(status)
	_, _ = w.Write(body) // A failed write cannot be reported to the client.
}

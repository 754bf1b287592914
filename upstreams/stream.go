package upstreams

import (
	"bufio"
	"errors"
	"io"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/tmaxmax/go-sse"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// The wait before the standing stream is opened again doubles between these.
const (
	minListenPause = 250 * time.Millisecond
	maxListenPause = 30 * time.Second
)

// listen keeps the standing stream open for the life of the transport.
func (t *streamable) listen(announcesChanges bool) {
	for pause := minListenPause; ; pause = min(2*pause, maxListenPause) {
		opened := time.Now()
		if !t.listenOnce(announcesChanges) {
			return
		}
		if time.Since(opened) > maxListenPause {
			pause = minListenPause
		}
		select {
		case <-t.life.Done():
			return
		case <-time.After(pause):
		}
	}
}

// listenOnce reports whether another attempt could work.
func (t *streamable) listenOnce(announcesChanges bool) (again bool) {
	response, err := t.do(t.life, http.MethodGet, nil)
	if err != nil {
		return true
	}
	defer func() { _ = response.Body.Close() }()
	if status := response.StatusCode; status != http.StatusOK || !isEventStream(response) {
		// The stream is optional, and servers decline it with all sorts of
		// codes. A conflict means that our last stream still counts as open.
		return status >= 500 || status == http.StatusConflict || status == http.StatusTooManyRequests
	}
	if announcesChanges {
		// A change made while no stream was open was announced to nobody.
		t.receive(wire.Message{Method: wire.MethodToolsChanged})
	}
	for m, err := range messages(response) {
		if err != nil {
			t.log.Debug("cannot read the server's stream", "error", t.secrets.hideIn(err))
		} else if !m.IsResponse() {
			t.deliver(t.life, m)
		}
	}
	return true
}

func isEventStream(response *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream")
}

// messages yields what a response holds, be it JSON or a stream of events.
func messages(response *http.Response) iter.Seq2[wire.Message, error] {
	return func(yield func(wire.Message, error) bool) {
		for payload, err := range payloads(response) {
			if err != nil {
				yield(wire.Message{}, err)
				return
			}
			batch, _, err := wire.Split(payload)
			if err != nil && !yield(wire.Message{}, err) {
				return
			}
			for _, raw := range batch {
				if !yield(wire.Parse(raw)) {
					return
				}
			}
		}
	}
}

func payloads(response *http.Response) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		if !isEventStream(response) {
			body, err := io.ReadAll(io.LimitReader(response.Body, maxMessageBytes+1))
			if len(body) > maxMessageBytes {
				err = errTooLarge
			}
			if len(body) > 0 || err != nil {
				yield(body, err)
			}
			return
		}
		for event, err := range sse.Read(response.Body, &sse.ReadConfig{MaxEventSize: maxMessageBytes}) {
			if errors.Is(err, bufio.ErrTooLong) {
				err = errTooLarge
			}
			// Servers prime a stream, and keep it alive, with other events.
			isMessage := event.Data != "" && (event.Type == "" || event.Type == "message")
			if (isMessage || err != nil) && !yield([]byte(event.Data), err) {
				return
			}
		}
	}
}

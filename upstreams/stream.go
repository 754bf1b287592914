package upstreams

import (
	"bufio"
	"errors"
	"io"
	"iter"
	"net/http"
	"strings"

	"github.com/tmaxmax/go-sse"

	"github.com/mcpgate/mcpgate/internal/wire"
)

func isEventStream(response *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream")
}

// A reader takes messages out of responses, which are JSON or streams of events.
type reader struct {
	limit int
	// onEndpoint, if set, gets the event with which the old transport opens.
	onEndpoint func(address string)

	lastID string
	broken bool // a stream came to its end, or was cut
}

func (r *reader) resumption() http.Header {
	return http.Header{"Last-Event-Id": {r.lastID}, "Accept": {"text/event-stream"}}
}

func (r *reader) messages(response *http.Response) iter.Seq2[wire.Message, error] {
	return func(yield func(wire.Message, error) bool) {
		for payload, err := range r.payloads(response) {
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

func (r *reader) payloads(response *http.Response) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		if !isEventStream(response) {
			body, err := io.ReadAll(io.LimitReader(response.Body, int64(r.limit)+1))
			if len(body) > r.limit {
				err = tooLarge(r.limit)
			}
			if len(body) > 0 || err != nil {
				yield(body, err)
			}
			return
		}
		for event, err := range sse.Read(response.Body, &sse.ReadConfig{MaxEventSize: r.limit}) {
			if errors.Is(err, bufio.ErrTooLong) {
				err = tooLarge(r.limit)
			} else if err != nil {
				r.broken = true
			}
			if event.LastEventID != "" {
				r.lastID = event.LastEventID
			}
			if event.Type == "endpoint" && r.onEndpoint != nil {
				r.onEndpoint(event.Data)
			}
			// Servers prime a stream, and keep it alive, with other events.
			isMessage := event.Data != "" && (event.Type == "" || event.Type == "message")
			if (isMessage || err != nil) && !yield([]byte(event.Data), err) {
				return
			}
		}
		r.broken = true
	}
}

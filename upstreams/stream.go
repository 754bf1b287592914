package upstreams

import (
	"bufio"
	"errors"
	"io"
	"iter"
	"net/http"
	"strings"
	"time"
	"unicode"

	"github.com/tmaxmax/go-sse"

	"github.com/mcpgate/mcpgate/internal/wire"
)

func isEventStream(response *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream")
}

// correctContentType labels a body as an event stream if it starts like one,
// since some servers call theirs JSON.
func correctContentType(response *http.Response) {
	if isEventStream(response) {
		return
	}
	const enough = 32
	body := bufio.NewReaderSize(response.Body, enough)
	response.Body = struct {
		io.Reader
		io.Closer
	}{body, response.Body}
	// It looks no further than it must, as the rest of a stream may be long in coming.
	for n := 1; n <= enough; n++ {
		start, err := body.Peek(n)
		if err != nil || start[n-1] == '{' || start[n-1] == '[' {
			return
		}
		switch strings.TrimLeft(string(start), "\ufeff\r\n") {
		case "data:", "event:", "id:", "retry:", ":":
			response.Header.Set("Content-Type", "text/event-stream")
			return
		}
	}
}

// A reader takes messages out of responses, which are JSON or streams of events.
type reader struct {
	limit int
	// onEndpoint, if set, gets the event with which the old transport opens.
	onEndpoint func(address string)

	lastID string
	retry  time.Duration // the wait that the server asks for before a stream is resumed
	broken bool          // the last stream came to its end, or was cut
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
		r.broken = false
		body := io.TeeReader(response.Body, &retryScanner{retry: &r.retry})
		for event, err := range sse.Read(body, &sse.ReadConfig{MaxEventSize: r.limit}) {
			if errors.Is(err, bufio.ErrTooLong) {
				err = tooLarge(r.limit)
			} else if err != nil {
				r.broken = true
			}
			if event.LastEventID != "" && !strings.ContainsFunc(event.LastEventID, unicode.IsControl) { // It has to fit in a header.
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

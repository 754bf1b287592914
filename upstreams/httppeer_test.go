package upstreams

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// rawServer answers a POST with the bytes of its body and closes the connection.
// It answers an empty POST properly, which leaves a connection to reuse.
func rawServer(t *testing.T, received func()) *httpPeer {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, _ := io.ReadAll(r.Body)
		if len(answer) == 0 {
			return
		}
		received()
		if string(answer) == "wait" {
			<-r.Context().Done()
			return
		}
		conn, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprint(conn, strings.TrimPrefix(string(answer), "nothing"))
		conn.Close()
	}))
	t.Cleanup(server.Close)
	// Either header would make net/http resend a POST on a reused connection.
	cfg := Config{URL: server.URL, Headers: map[string]string{"idempotency-key": "k", "X-Idempotency-Key": "k"}}
	peer := newHTTPPeer(cfg, nil, cfg.Redactor(), nil)
	t.Cleanup(peer.client.CloseIdleConnections)
	if err := postRaw(t.Context(), peer, ""); err != nil {
		t.Fatal(err)
	}
	return peer
}

func postRaw(ctx context.Context, peer *httpPeer, body string) error {
	response, err := peer.do(ctx, http.MethodPost, peer.url, []byte(body), nil)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func TestPostOnAConnectionThatBreaksIsSentOnce(t *testing.T) {
	for _, answer := range []string{"nothing", "HTTP/1.1 2", "hello\r\n\r\n", "HTTP/1.1 100 Continue\r\n\r\n"} {
		var requests atomic.Int32
		peer := rawServer(t, func() { requests.Add(1) })
		if err := postRaw(t.Context(), peer, answer); !errors.Is(err, ErrOutcomeUnknown) || requests.Load() != 1 {
			t.Errorf("%q: sent %d times, with the error %v", answer, requests.Load(), err)
		}
		if err := postRaw(t.Context(), peer, ""); err != nil {
			t.Errorf("%q: the next request got %v", answer, err)
		}
	}
}

func TestCancelledPostIsUnknownOnlyOnceItHasAConnection(t *testing.T) {
	var requests atomic.Int32
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	peer := rawServer(t, func() {
		requests.Add(1)
		cancel()
	})
	for _, want := range []error{ErrOutcomeUnknown, ErrNotSent} {
		if err := postRaw(ctx, peer, "wait"); !errors.Is(err, want) || requests.Load() != 1 {
			t.Errorf("sent %d times, with the error %v; want %v", requests.Load(), err, want)
		}
	}
}

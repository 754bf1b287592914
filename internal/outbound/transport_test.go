package outbound

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	fine = "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nfine"
	// hangUp, at the end of an answer, has the server close the connection.
	hangUp = "\x00"
)

// A parrot answers each request with its body, as raw HTTP.
type parrot struct {
	*Transport
	url  string
	done chan struct{} // gets a value once an answer is written, and any hang-up done

	mu          sync.Mutex
	connections int
	requests    int
}

func newParrot(t *testing.T) *parrot {
	if !canPeek {
		t.Skip("net/http carries every request here")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &parrot{Transport: NewTransport(), url: "http://" + listener.Addr().String(), done: make(chan struct{}, 1000)}
	t.Cleanup(func() {
		_ = listener.Close()
		p.CloseIdleConnections()
	})
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			p.count(&p.connections)
			go p.serve(socket)
		}
	}()
	return p
}

func (p *parrot) count(n *int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	*n++
}

func (p *parrot) serve(socket net.Conn) {
	defer socket.Close()
	for reader := bufio.NewReader(socket); ; {
		request, err := http.ReadRequest(reader)
		if err != nil {
			return
		}
		p.count(&p.requests)
		script, _ := io.ReadAll(request.Body)
		answer, last := strings.CutSuffix(string(script), hangUp)
		if _, _ = io.WriteString(socket, answer); last {
			_ = socket.Close()
		}
		p.done <- struct{}{}
	}
}

func (p *parrot) open(ctx context.Context, script string) (*http.Response, error) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, p.url, strings.NewReader(script))
	return p.RoundTrip(request)
}

func (p *parrot) post(ctx context.Context, script string) string {
	response, err := p.open(ctx, script)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return fmt.Sprintf("%d %s %v", response.StatusCode, text, err)
}

func (p *parrot) want(t *testing.T, connections, requests int) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.connections != connections || p.requests != requests {
		t.Errorf("%d requests came on %d connections, want %d on %d", p.requests, p.connections, requests, connections)
	}
}

func TestAConnectionIsUsedAgainOnlyIfItIsClean(t *testing.T) {
	for name, tt := range map[string]struct {
		script, want string
		connections  int
	}{
		"a length":           {fine, "200 fine <nil>", 1},
		"chunks":             {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\nTrailer: x\r\n\r\n", "200 a <nil>", 1},
		"no content":         {"HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n", "202  <nil>", 1},
		"early hints":        {"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 100 Continue\r\n\r\n" + fine, "200 fine <nil>", 1},
		"a farewell":         {"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 1\r\n\r\na", "200 a <nil>", 2},
		"HTTP/1.0":           {"HTTP/1.0 200 OK\r\n\r\na" + hangUp, "200 a <nil>", 2},
		"a hang-up after it": {fine + hangUp, "200 fine <nil>", 2},
		"an answer too many": {fine + "HTTP/1.1 500 Stray\r\nContent-Length: 0\r\n\r\n", "200 fine <nil>", 2},
		"a body cut short":   {"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\na" + hangUp, "200 a unexpected EOF", 2},
		"no answer":          {hangUp, "unexpected EOF", 2},
		"no HTTP":            {"hello\r\n\r\n", `malformed HTTP response "hello"`, 2},
	} {
		t.Run(name, func(t *testing.T) {
			p := newParrot(t)
			if got := p.post(t.Context(), tt.script); got != tt.want {
				t.Errorf("got %s, want %s", got, tt.want)
			}
			<-p.done
			if got := p.post(t.Context(), fine); got != "200 fine <nil>" {
				t.Errorf("the next request got %s", got)
			}
			p.want(t, tt.connections, 2)
		})
	}
}

func TestAnAnswerThatWasLeftUnreadReachesNobodyElse(t *testing.T) {
	p := newParrot(t)
	response, err := p.open(t.Context(), "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n")
	if err != nil {
		t.Fatal(err)
	}
	_ = response.Body.Close()
	if got := p.post(t.Context(), fine); got != "200 fine <nil>" {
		t.Errorf("got %s", got)
	}
	p.want(t, 2, 2)
}

func TestCancellingEndsTheWait(t *testing.T) {
	for _, script := range []string{"HTTP/1.1 2", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n"} {
		p := newParrot(t)
		ctx, cancel := context.WithCancelCause(t.Context())
		go func() {
			<-p.done
			cancel(errors.New("enough"))
		}()
		for range 2 { // The second is never sent.
			if got := p.post(ctx, script); !strings.HasSuffix(got, "enough") {
				t.Errorf("got %s", got)
			}
		}
		p.want(t, 1, 1)
	}
}

func TestEachCallerGetsItsOwnAnswer(t *testing.T) {
	p := newParrot(t)
	var callers sync.WaitGroup
	for caller := range 16 {
		callers.Go(func() {
			for n := range 50 {
				own := fmt.Sprintf("%02d%02d", caller, n)
				if got := p.post(t.Context(), strings.Replace(fine, "fine", own, 1)); got != "200 "+own+" <nil>" {
					t.Errorf("%s got %s", own, got)
				}
			}
		})
	}
	callers.Wait()
}

func TestAConnectionThatWasIdleForLongIsNotUsed(t *testing.T) {
	p := newParrot(t)
	p.post(t.Context(), fine)
	p.pool.idle[0].idle = time.Now().Add(-idleTimeout)
	p.post(t.Context(), fine)
	p.want(t, 2, 2)
}

func TestWhatIsLeftToTheGeneralTransport(t *testing.T) {
	transport := NewTransport()
	for name, change := range map[string]func(*http.Request){
		"TLS":          func(r *http.Request) { r.URL.Scheme = "https" },
		"a stream":     func(r *http.Request) { r.Method = http.MethodGet },
		"a large body": func(r *http.Request) { r.ContentLength = maxPlainBody + 1 },
		"a proxy":      func(r *http.Request) { transport.general.Proxy = http.ProxyURL(r.URL) },
	} {
		transport.general.Proxy = http.ProxyURL(nil)
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://upstream.example/mcp", strings.NewReader("{}"))
		before := transport.isPlain(request)
		if change(request); before != canPeek || transport.isPlain(request) {
			t.Errorf("%s makes no difference", name)
		}
	}
}

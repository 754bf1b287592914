package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/mcpgate/mcpgate/internal/loopback"
)

// A callback is the loopback server that receives the OAuth redirect.
type callback struct {
	url     string
	state   string
	answers chan url.Values
	server  *http.Server
	serving sync.WaitGroup
}

// CheckRedirectURL refuses an address that mcpgate cannot listen on privately.
func CheckRedirectURL(address string) error {
	if u, err := url.Parse(address); err != nil || u.Scheme != "http" || !loopback.Host(u.Hostname()) || u.Port() == "" {
		return errors.New("must be on loopback and have a port, as in http://127.0.0.1:8765/callback")
	}
	return nil
}

func listenForCallback(address, state string) (*callback, error) {
	address = cmp.Or(address, "http://127.0.0.1:0/callback")
	if err := CheckRedirectURL(address); err != nil {
		return nil, fmt.Errorf("oauth.redirect_url %w", err)
	}
	u, _ := url.Parse(address)
	listener, err := net.Listen("tcp", u.Host)
	if err != nil {
		return nil, fmt.Errorf("cannot wait for the browser: %w", err)
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	u.Host = net.JoinHostPort(u.Hostname(), port)

	c := &callback{url: u.String(), state: state, answers: make(chan url.Values, 1)}
	c.server = &http.Server{Handler: c, ReadHeaderTimeout: 10 * time.Second}
	c.serving.Go(func() { _ = c.server.Serve(listener) }) // It ends with close.
	return c, nil
}

// ServeHTTP lets only the answer to this login end the wait, since any page or
// program on the machine can call the port.
func (c *callback) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Get("state") != c.state {
		http.Error(w, "This is not the answer that mcpgate is waiting for.", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprintln(w, "mcpgate has the answer. You can close this page and go back to the terminal.")
	select {
	case c.answers <- r.URL.Query():
	default:
	}
}

func (c *callback) wait(ctx context.Context, user User) (url.Values, error) {
	for {
		select {
		case answer := <-c.answers:
			return answer, nil
		case line, open := <-user.Pasted:
			if !open {
				user.Pasted = nil // The browser may still come.
			}
			// The address that we printed has the state too, but no answer.
			u, err := url.Parse(strings.Trim(line, " \t\r\"'"))
			if err == nil && u.Query().Get("state") == c.state && (u.Query().Has("code") || u.Query().Has("error")) {
				return u.Query(), nil
			}
			if strings.TrimSpace(line) != "" {
				user.Mistyped()
			}
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (c *callback) close() {
	// Long enough for the page to arrive. Browsers also open spare connections,
	// which Shutdown would wait for.
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if c.server.Shutdown(ctx) != nil {
		_ = c.server.Close()
	}
	c.serving.Wait()
}

// Package upstreams keeps one supervised connection to an MCP server, which is
// a child process on stdio or a URL, of any revision. Definitions, arguments,
// results and errors pass through it as raw bytes.
package upstreams

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// Config says how to reach a server. Exactly one of Command and URL is set.
type Config struct {
	// Name identifies the server in logs and errors.
	Name string

	// Command is run with Args in Dir. It gets a minimal environment (PATH,
	// HOME, the locale and the like) plus Env.
	Command string
	Args    []string
	Env     map[string]string
	Dir     string
	// MakeDir creates Dir if it is missing.
	MakeDir bool
	// Sandbox, if set, confines Command.
	Sandbox *Sandbox

	// URL is a streamable HTTP endpoint. Headers go with each request to it.
	URL     string
	Headers map[string]string
	// RoundTripper, if set, carries the requests to URL, and can add credentials
	// that change. It must not send a request twice, unless the server refused
	// the first unread (401). An error that it returns before it has a connection
	// for the request's context, or that matches [ErrNotSent], counts as not sent.
	// If it has a method Redact(string) string, that hides its secrets in messages.
	RoundTripper http.RoundTripper
	// SSE says that URL is the stream of the old HTTP+SSE transport. Without
	// it, that is tried when a POST gets 404 or 405.
	SSE bool

	// Secrets are more values to keep out of what is logged or stored, beside
	// those that the fields above are seen to hold.
	Secrets []string

	// Revision, if set, is the version of MCP to open with, and no other era is tried.
	Revision string
	// Sole, if set, is the server's only client. The server learns its true
	// capabilities, and can reach it between requests too.
	//
	// Deprecated: It is for the gateway package alone.
	Sole *Caller
	// Ended, if set, is told how long each session lasted, and whether it was lost
	// rather than closed. A stateless server at a URL has none. It must not block.
	//
	// Deprecated: It is for the gateway package alone.
	Ended func(lasted time.Duration, lost bool)

	// Timeout is how long a request may go without an answer or progress. It
	// is paused while the caller is being asked. Zero means 10 minutes.
	Timeout time.Duration
	// MaxTimeout bounds a request in all. Zero means an hour, or Timeout if longer.
	MaxTimeout time.Duration
	// MaxConcurrent requests run at once (zero means 256), and MaxQueue more
	// wait (zero means 4096; negative, none). Lists do not count.
	MaxConcurrent, MaxQueue int
	// MaxResultBytes bounds a result. Zero means 64 MiB.
	MaxResultBytes int
}

const (
	defaultLimit = 64 << 20
	defaultQueue = 4096
)

func (c Config) withDefaults() Config {
	c.Timeout = cmp.Or(c.Timeout, 10*time.Minute)
	c.MaxTimeout = cmp.Or(c.MaxTimeout, max(time.Hour, c.Timeout))
	c.MaxConcurrent, c.MaxQueue = cmp.Or(max(c.MaxConcurrent, 0), 256), cmp.Or(c.MaxQueue, defaultQueue)
	c.MaxResultBytes = cmp.Or(c.MaxResultBytes, defaultLimit)
	return c
}

// messageLimit is not lowered by a cap on results, which lists need not meet.
func (c Config) messageLimit() int { return max(c.MaxResultBytes, defaultLimit) }

func (c Config) check() error {
	switch {
	case c.Command == "" && c.URL == "":
		return errors.New("it has neither a command nor a url; give it one")
	case c.Command != "" && c.URL != "":
		return errors.New("it has both a command and a url; keep one")
	case c.Revision != "" && !slices.Contains(wire.Supported(), c.Revision):
		return fmt.Errorf("its revision is %.32q, and mcpgate speaks %s", c.Revision, strings.Join(wire.Supported(), ", "))
	case c.Sandbox != nil && c.URL != "":
		return errors.New("a sandbox confines a command, and cannot confine a url")
	case c.SSE && c.URL == "":
		return errors.New("the SSE transport needs a url")
	case c.URL != "":
		// The parser's error would quote the URL, credentials and all.
		if u, err := url.Parse(c.URL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return errors.New("its url is not of the form https://host/path")
		}
	}
	return nil
}

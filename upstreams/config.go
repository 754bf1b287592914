// Package upstreams keeps one supervised connection to an MCP server, which is
// a child process on stdio or a URL on streamable HTTP. Definitions, arguments,
// results and errors pass through it as raw bytes.
package upstreams

import (
	"errors"
	"net/http"
	"net/url"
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

	// URL is a streamable HTTP endpoint. Headers go with each request to it.
	URL     string
	Headers map[string]string
	// RoundTripper, if set, carries the requests to URL, and can add credentials
	// that change. It must not send a request twice, unless the server refused
	// the first unread (401). An error that it returns before it has a connection
	// for the request's context, or that matches [ErrNotSent], counts as not sent.
	RoundTripper http.RoundTripper
}

func (c Config) check() error {
	switch {
	case c.Command == "" && c.URL == "":
		return errors.New("it has neither a command nor a url; give it one")
	case c.Command != "" && c.URL != "":
		return errors.New("it has both a command and a url; keep one")
	case c.URL != "":
		// The parser's error would quote the URL, credentials and all.
		if u, err := url.Parse(c.URL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return errors.New("its url is not of the form https://host/path")
		}
	}
	return nil
}

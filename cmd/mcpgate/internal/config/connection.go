package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/mcpgate/mcpgate/gateway"
)

// connection holds the keys for an upstream's transport, limits and isolation.
type connection struct {
	Transport     string `key:"transport" choices:"http sse" help:"whether a url speaks streamable HTTP or the old HTTP+SSE; the default is http"`
	Revision      string `key:"revision" choices:"2026-07-28 2025-11-25 2025-06-18 2025-03-26 2024-11-05" help:"the version of MCP to open with, instead of finding out"`
	Timeout       Period `key:"timeout" help:"how long a call may go without an answer or progress; the default is 10m"`
	MaxTimeout    Period `key:"max_timeout" help:"how long a call may take in all; the default is 1h, or timeout if longer"`
	MaxConcurrent *Count `key:"max_concurrent" help:"how many calls run at once; the default is 256"`
	MaxQueue      *Count `key:"max_queue" help:"how many more wait their turn; the default is 4096"`
	MaxResultSize Size   `key:"max_result_size" help:"the largest result that is passed on; the default is 64MiB"`
	OnBadOutput   string `key:"on_bad_output" choices:"warn reject" help:"what becomes of a result that does not fit its output schema; the default is warn"`
	OnDrift       string `key:"on_drift" choices:"withhold keep" help:"what becomes of a tool that differs from its pin in a way that breaks no call; the default is withhold"`
	Roots         *bool  `key:"roots" help:"whether the server is given the client's roots; the default is true"`
	Isolation     string `key:"isolation" choices:"shared session" help:"whether clients share the server, or each session has its own; the default is shared"`
	MaxSessions   *Count `key:"max_sessions" help:"how many isolated sessions, or callers' own, there may be at once; the default is 16, or 1024 of callers' own"`
	IdleTimeout   Period `key:"idle_timeout" help:"how long such a session is kept unused; the default is 30m"`
}

// A Count is a whole number, zero or more.
type Count int

// UnmarshalText accepts decimal digits.
func (c *Count) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 10, 20)
	if err != nil {
		return fmt.Errorf("%q is not a whole number up to a million", text)
	}
	*c = Count(n)
	return nil
}

func (c *Count) orZero() int { return int(*cmp.Or(c, new(Count))) }

func (c connection) check(isURL, perCaller bool) error {
	switch {
	case c.Transport != "" && !isURL:
		return errors.New("transport goes with a url; a command always speaks stdio")
	case c.MaxTimeout != 0 && c.MaxTimeout < c.Timeout:
		return errors.New("max_timeout is shorter than timeout; it is the ceiling up to which progress extends that")
	case c.MaxConcurrent != nil && *c.MaxConcurrent == 0:
		return errors.New("max_concurrent is 0, so no call could run; to switch the upstream off, set disabled")
	case c.MaxSessions != nil && *c.MaxSessions == 0:
		return errors.New("max_sessions is 0, so no call could run; to switch the upstream off, set disabled")
	case c.Isolation != "session" && !perCaller && (c.MaxSessions != nil || c.IdleTimeout != 0):
		return errors.New("max_sessions and idle_timeout go with isolation: session, or with a credential for each caller")
	}
	return nil
}

func (c connection) apply(cfg gateway.Upstream) gateway.Upstream {
	cfg.RejectBadOutput = c.OnBadOutput == "reject"
	cfg.KeepOnDrift = c.OnDrift == "keep"
	cfg.HideRoots = c.Roots != nil && !*c.Roots
	if c.Isolation == "session" {
		cfg.Isolation = &gateway.Isolation{MaxSessions: c.MaxSessions.orZero(), IdleTimeout: time.Duration(c.IdleTimeout)}
	}
	cfg.SSE, cfg.Revision = c.Transport == "sse", c.Revision
	cfg.Timeout, cfg.MaxTimeout = time.Duration(c.Timeout), time.Duration(c.MaxTimeout)
	cfg.MaxResultBytes = int(min(c.MaxResultSize, math.MaxInt32-1))
	cfg.MaxConcurrent = c.MaxConcurrent.orZero()
	if c.MaxQueue != nil {
		cfg.MaxQueue = cmp.Or(int(*c.MaxQueue), -1) // To upstreams, zero means its default.
	}
	return cfg
}

package config

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/mcpgate/mcpgate/upstreams"
)

// connection is how an upstream is spoken to, and its limits.
type connection struct {
	Transport     string `key:"transport" choices:"http sse" help:"what a url speaks: streamable HTTP, or the old HTTP+SSE"`
	Revision      string `key:"revision" choices:"2026-07-28 2025-11-25 2025-06-18 2025-03-26 2024-11-05" help:"the version of MCP to open with, instead of finding out"`
	Timeout       Period `key:"timeout" help:"how long a call may go without an answer or progress"`
	MaxTimeout    Period `key:"max_timeout" help:"how long a call may take in all"`
	MaxConcurrent *Count `key:"max_concurrent" help:"how many calls run at once"`
	MaxQueue      *Count `key:"max_queue" help:"how many more wait their turn"`
	MaxResultSize Size   `key:"max_result_size" help:"the largest result that is passed on"`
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

func (c connection) check(isURL bool) error {
	switch {
	case c.Transport != "" && !isURL:
		return errors.New("transport goes with a url; a command always speaks stdio")
	case c.MaxTimeout != 0 && c.MaxTimeout < c.Timeout:
		return errors.New("max_timeout is shorter than timeout; it is the ceiling up to which progress extends that")
	case c.MaxConcurrent != nil && *c.MaxConcurrent == 0:
		return errors.New("max_concurrent is 0, so no call could run; to switch the upstream off, set disabled")
	}
	return nil
}

func (c connection) apply(cfg *upstreams.Config) {
	cfg.SSE, cfg.Revision = c.Transport == "sse", c.Revision
	cfg.Timeout, cfg.MaxTimeout = time.Duration(c.Timeout), time.Duration(c.MaxTimeout)
	cfg.MaxResultBytes = int(min(c.MaxResultSize, math.MaxInt32-1))
	if c.MaxConcurrent != nil {
		cfg.MaxConcurrent = int(*c.MaxConcurrent)
	}
	if c.MaxQueue != nil {
		if cfg.MaxQueue = int(*c.MaxQueue); cfg.MaxQueue == 0 {
			cfg.MaxQueue = -1 // To upstreams, zero means its default.
		}
	}
}

package survey

import (
	"context"
	"log/slog"
	"regexp"
	"slices"
	"time"

	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/lock"
)

// A Restart says how a server's second start differed from its first.
type Restart struct {
	Upstream gateway.Upstream
	Drift    []lock.Drift
	Err      error // why it did not start again
}

// clockTime matches a time of day or a Unix time, either in whole seconds.
var clockTime = regexp.MustCompile(`\d:\d\d:\d\d|\b[12]\d{9}\b`)

// StartAgain starts the servers of the results a second time, to find the definitions
// that no approval would last for, such as one with the time in it.
func StartAgain(ctx context.Context, first []Result, timeout time.Duration, log *slog.Logger) ([]Restart, error) {
	if slices.ContainsFunc(first, mentionsTime) {
		select { // A quick server could start twice within one second.
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
	all := make([]gateway.Upstream, len(first))
	for i, r := range first {
		all[i] = r.Upstream
	}
	second, err := Run(ctx, all, timeout, log)
	restarts := make([]Restart, len(second))
	for i, r := range second {
		restarts[i] = Restart{Upstream: r.Upstream, Err: r.Err}
		if r.Err == nil {
			restarts[i].Drift = lock.Compare(first[i].Found, r.Found)
		}
	}
	return restarts, err
}

func mentionsTime(r Result) bool {
	return clockTime.MatchString(r.Found.Instructions) ||
		slices.ContainsFunc(slices.Concat(r.Found.Tools, r.Found.Prompts), func(item lock.Item) bool { return clockTime.Match(item.Definition) })
}

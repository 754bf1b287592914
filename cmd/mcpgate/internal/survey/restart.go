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

// clockTime matches a time of day or a Unix time, either in whole seconds.
var clockTime = regexp.MustCompile(`\d:\d\d:\d\d|\b[12]\d{9}\b`)

// StartAgain starts the servers of the results a second time, to find the definitions
// that no approval would last for, such as one with the time in it.
func StartAgain(ctx context.Context, first []Result, timeout time.Duration, log *slog.Logger) ([]Result, error) {
	if slices.ContainsFunc(first, mentionsTime) {
		select { // A quick server could start twice within one second.
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
	return Run(ctx, Upstreams(first), timeout, log)
}

// Upstreams returns those that gave the results.
func Upstreams(results []Result) []gateway.Upstream {
	all := make([]gateway.Upstream, len(results))
	for i, r := range results {
		all[i] = r.Upstream
	}
	return all
}

func mentionsTime(r Result) bool {
	return clockTime.MatchString(r.Found.Instructions) ||
		slices.ContainsFunc(slices.Concat(r.Found.Tools, r.Found.Prompts), func(item lock.Item) bool { return clockTime.Match(item.Definition) })
}

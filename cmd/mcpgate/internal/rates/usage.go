package rates

import (
	"context"
	"fmt"
	"strings"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/report"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/printable"
)

// Usage is where the served tools and what callers want do not meet.
type Usage struct {
	// UncalledTools are served, and no call of the filter names them.
	UncalledTools []string             `json:"uncalled_tools"`
	EmptySearches []ledger.EmptySearch `json:"empty_searches"`

	served   int
	filtered bool
}

// ReadUsage looks at the tools of one configuration.
func ReadUsage(ctx context.Context, l *ledger.Ledger, config string, f ledger.Filter) (u Usage, err error) {
	const latestSearches = 10_000
	u.filtered = f.Model != "" || f.Client != "" || f.Caller != "" || !f.Since.IsZero() || !f.Until.IsZero()
	if f.Tool != "" { // Every other tool would count as uncalled.
		u.UncalledTools = []string{}
	} else if u.UncalledTools, u.served, err = l.UncalledTools(ctx, config, f); err != nil {
		return u, err
	}
	u.EmptySearches, err = l.Calls.EmptySearches(ctx, f, latestSearches)
	return u, err
}

func (u Usage) String() string {
	var text strings.Builder
	if len(u.UncalledTools) > 0 {
		subject := "Nobody called"
		if u.filtered {
			subject = "The calls that match left out"
		}
		fmt.Fprintf(&text, "\n%s %d of the %d served tools: %s\n", subject, len(u.UncalledTools), u.served, firstFew(u.UncalledTools))
	}
	var queries []string
	for _, search := range u.EmptySearches {
		query := "(not recorded)"
		if search.Query != "" {
			query = fmt.Sprintf("%.60q", search.Query)
		}
		queries = append(queries, fmt.Sprintf("%s (%d)", query, search.Searches))
	}
	if queries != nil {
		fmt.Fprintf(&text, "\nSearches that found no tool: %s\n", firstFew(queries))
	}
	return text.String()
}

func firstFew(items []string) string {
	const shown = 10
	text := printable.Line(report.FirstFew(items, shown))
	if len(items) > shown {
		text += " that --json lists"
	}
	return text
}

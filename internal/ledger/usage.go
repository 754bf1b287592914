package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// NoMatch is the reason in the record of a search for tools that found none.
const NoMatch = "no_match"

// An EmptySearch is a query that found no tool.
type EmptySearch struct {
	// Query is empty if arguments were not recorded.
	Query    string `json:"query"`
	Searches int    `json:"searches"`
}

// EmptySearches returns the queries that found no tool, the most frequent first.
// It reads the latest limit of them.
func (c *Calls) EmptySearches(ctx context.Context, f Filter, limit int) ([]EmptySearch, error) {
	const searchTool = "search_tools"
	found := []EmptySearch{}
	if f.Tool != "" && f.Tool != searchTool {
		return found, nil
	}
	f.Tool = searchTool
	where := f.conditions()
	where.add("c.detail LIKE ?", `{"reason":"`+NoMatch+`"%`)
	positions := map[string]int{}
	err := c.db.each(ctx, fmt.Sprintf("SELECT c.detail FROM calls c%s ORDER BY c.at DESC LIMIT %d", where.String(), limit), where.args, func(rows *sql.Rows) error {
		var text []byte
		if err := rows.Scan(&text); err != nil {
			return err
		}
		var detail struct{ Arguments struct{ Query string } }
		_ = json.Unmarshal(text, &detail) // Arguments that were cut or repaired may have no query.
		query := detail.Arguments.Query
		if _, ok := positions[query]; !ok {
			positions[query], found = len(found), append(found, EmptySearch{Query: query})
		}
		found[positions[query]].Searches++
		return nil
	})
	slices.SortStableFunc(found, func(a, b EmptySearch) int { return cmp.Compare(b.Searches, a.Searches) })
	return found, err
}

// UncalledTools returns the tools that a configuration's gateway last served, and that
// no call of the filter names. It also returns how many were served.
func (l *Ledger) UncalledTools(ctx context.Context, config string, f Filter) (names []string, served int, err error) {
	where := f.conditions()
	called := map[string][]string{} // by upstream
	query := "SELECT DISTINCT upstream, tool FROM routes r WHERE config = $%d AND EXISTS (SELECT 1 FROM calls c%s)"
	where.add("c.route = r.route")
	err = l.Calls.db.each(ctx, fmt.Sprintf(query, len(where.args)+1, where.String()), append(where.args, config), func(rows *sql.Rows) error {
		var upstream, tool string
		err := rows.Scan(&upstream, &tool)
		called[upstream] = append(called[upstream], tool)
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	upstreams, err := l.Upstreams.List(ctx)
	upstreams = slices.DeleteFunc(upstreams, func(u Upstream) bool { return u.Config != config })
	used := map[string]bool{}
	for _, name := range called[""] { // These were refused before their upstream was known.
		used[name] = true
	}
	names = []string{}
	for _, u := range upstreams {
		listed := u.ListedNames()
		for _, name := range called[u.Name] {
			used[listed[name]] = true
		}
		for _, tool := range u.Tools {
			if tool.Withheld {
				continue
			}
			served++
			if !used[tool.Name] {
				names = append(names, tool.Name)
			}
		}
	}
	return names, served, err
}

// A ModelUsage is when a model's calls were first and last recorded.
type ModelUsage struct {
	Model       string
	First, Last time.Time
}

// Models returns the models that callers have named, in order of their names.
func (c *Calls) Models(ctx context.Context) ([]ModelUsage, error) {
	var models []ModelUsage
	err := c.db.each(ctx, "SELECT model, MIN(first_seen), MAX(last_seen) FROM routes WHERE model <> '' GROUP BY model ORDER BY model", nil, func(rows *sql.Rows) error {
		var model string
		var first, last int64
		err := rows.Scan(&model, &first, &last)
		models = append(models, ModelUsage{model, time.UnixMicro(first), time.UnixMicro(last)})
		return err
	})
	return models, err
}

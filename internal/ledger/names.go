package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"strconv"
	"strings"
)

// A nameField is a name in a [Filter], with its column of the table routes.
type nameField struct {
	column string
	name   *string
}

func (f *Filter) names() []nameField {
	return []nameField{{"tool", &f.Tool}, {"model", &f.Model}, {"client", &f.Client}, {"caller", &f.Caller}}
}

// asStored returns a name as its column has it. It may be one that was cut, and then shown.
func asStored(name string) string {
	if strings.HasSuffix(name, "…") {
		return clip(name, maxName+len("…"))
	}
	return clip(name, maxName)
}

// SelectsRoute reports whether a stored route has the filter's names, as a query would.
func (f Filter) SelectsRoute(r *Route) bool {
	is := func(wanted, name string) bool { return wanted == "" || asStored(wanted) == cmp.Or(name, Unnamed) }
	return is(f.Tool, r.Tool) && is(f.Model, r.Model) && is(f.Client, r.Client) && is(f.Caller, r.Caller)
}

// matchingNames is [Filter.conditions] that heeds [Filter.Partial].
func (c *Calls) matchingNames(ctx context.Context, f Filter) (conditions, error) {
	var terms []string
	for _, by := range f.names() {
		if !f.Partial || *by.name == "" || *by.name == Unnamed {
			continue
		}
		routes, whole, err := c.routesContaining(ctx, by.column, asStored(*by.name))
		if err != nil {
			return conditions{}, err
		}
		// With no routes, the name stays in the filter, and selects nothing.
		if !whole && len(routes) > 0 {
			// The numbers are written out, since a statement takes only so many parameters.
			terms, *by.name = append(terms, "c.route IN ("+strings.Join(routes, ", ")+")"), ""
		}
	}
	where := f.conditions()
	for _, term := range terms {
		where.add(term)
	}
	return where, nil
}

// routesContaining returns the numbers of the routes that have part in a column, and whether
// it is the whole of any. It compares in Go, since beyond ASCII the databases disagree on case.
func (c *Calls) routesContaining(ctx context.Context, column, part string) (routes []string, whole bool, err error) {
	lower := strings.ToLower(part)
	err = c.db.each(ctx, "SELECT route, "+column+" FROM routes", nil, func(rows *sql.Rows) error {
		var route int64
		var name string
		err := rows.Scan(&route, &name)
		whole = whole || name == part
		if strings.Contains(strings.ToLower(name), lower) {
			routes = append(routes, strconv.FormatInt(route, 10))
		}
		return err
	})
	return routes, whole, err
}

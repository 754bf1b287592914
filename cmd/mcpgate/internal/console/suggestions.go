package console

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/suggestion"
	"github.com/mcpgate/mcpgate/internal/ledger"
)

type suggestionsPage struct {
	*suggestion.Report
	Periods, Filters []link
}

func (c *Console) suggestions(r *http.Request, l *ledger.Ledger) (view, error) {
	form := r.URL.Query()
	query, since := queryOf(form), cmp.Or(form.Get("since"), suggestion.DefaultPeriod)
	query.Since = strings.TrimPrefix(since, "all")
	filter, invalid := query.Filter(time.Now())
	if invalid != nil {
		return errorPage(http.StatusBadRequest, "The address cannot be read", invalid.Error()), nil
	}
	if c.Settings == nil {
		return errorPage(http.StatusOK, "There is no configuration to change", "This console was given only a ledger."), nil
	}
	settings, invalid := c.Settings()
	if invalid != nil {
		return errorPage(http.StatusInternalServerError, "The configuration cannot be read", invalid.Error()), nil
	}

	var page suggestionsPage
	for _, period := range []string{"1h", "24h", "7d", "all"} {
		page.Periods = append(page.Periods, link{period, address("/suggestions", form, url.Values{"since": {period}}), period == since})
	}
	for _, name := range []string{"model", "client", "tool", "caller", "until"} {
		if value := form.Get(name); value != "" {
			page.Filters = append(page.Filters, link{Text: name + " " + value, URL: address("/suggestions", form, url.Values{name: nil})})
		}
	}
	c.searching.Lock()
	defer c.searching.Unlock()
	var err error
	page.Report, err = suggestion.Find(r.Context(), l, settings, filter)
	return view{Title: "Suggestions", Section: "suggestions", Data: page, template: "suggestions"}, err
}

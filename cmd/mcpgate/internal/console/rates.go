package console

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/rates"
	"github.com/mcpgate/mcpgate/internal/ledger"
)

const ratesPerPage = 100

type ratesPage struct {
	By, Since          string
	Next               string // what a row can be broken down by, if anything
	Groupings, Periods []link
	// Filters are those in force, each with the address that lifts it.
	Filters []link
	Rows    []plottedRate
	Ticks   []tick
	More    int
}

// A plottedRate has its positions along the axis, as SVG lengths.
type plottedRate struct {
	rates.Rate
	X, XLow, XHigh string
	// Failed is the address of its failures, and Breakdown that of its own rates
	// by tool or, for a tool, by model.
	Failed, Breakdown string
	// Suggestions is the address of what would fix its rejections.
	Suggestions string
}

type link struct {
	Text, URL string
	Current   bool
}

type tick struct{ X, Label string }

func failureRates(r *http.Request, l *ledger.Ledger) (view, error) {
	form := r.URL.Query()
	page := &ratesPage{By: cmp.Or(form.Get("by"), "model"), Since: cmp.Or(form.Get("since"), "7d"), Next: "tool"}
	query := queryOf(form)
	query.Since = strings.TrimPrefix(page.Since, "all")
	filter, invalid := query.Filter(time.Now().Truncate(time.Second))
	if invalid == nil && !slices.Contains(rates.Groupings(), page.By) {
		invalid = fmt.Errorf("by: choose from %s", strings.Join(rates.Groupings(), ", "))
	}
	if invalid != nil {
		return errorPage(http.StatusBadRequest, "The address cannot be read", invalid.Error()), nil
	}
	page.addLinks(form)
	all, err := rates.Read(r.Context(), l, filter, page.By)
	page.More = max(0, len(all)-ratesPerPage)
	all = all[:len(all)-page.More]
	slices.SortStableFunc(all, func(a, b rates.Rate) int { return cmp.Compare(b.Rate, a.Rate) })

	highest := 0.0
	for _, rate := range all {
		highest = max(highest, rate.High)
	}
	step, steps := axis(highest)
	x := func(share float64) string { return fmt.Sprintf("%.2f%%", 100*share/(step*float64(steps))) }
	for i := range steps + 1 {
		page.Ticks = append(page.Ticks, tick{x(step * float64(i)), fmt.Sprintf("%.4g%%", 100*step*float64(i))})
	}
	// A link names the moment at which the period began, so that it still lists the same calls later.
	since := ""
	if !filter.Since.IsZero() {
		since = filter.Since.Format(time.RFC3339Nano)
	}
	for _, rate := range all {
		page.Rows = append(page.Rows, plottedRate{
			Rate: rate, X: x(rate.Rate), XLow: x(rate.Low), XHigh: x(rate.High),
			Failed:      address("/calls", form, url.Values{page.By: {rate.Name}, "misfit": {"1"}, "exact": {"1"}, "since": {since}, "by": nil}),
			Suggestions: address("/suggestions", form, url.Values{page.By: {rate.Name}, "by": nil}),
			Breakdown:   address("/rates", form, url.Values{page.By: {rate.Name}, "by": {page.Next}}),
		})
	}
	return view{Title: "Failure rates", Section: "rates", Data: page, template: "rates"}, err
}

func (p *ratesPage) addLinks(form url.Values) {
	for _, by := range rates.Groupings() {
		p.Groupings = append(p.Groupings, link{"by " + by, address("/rates", form, url.Values{"by": {by}}), by == p.By})
	}
	for _, since := range []string{"1h", "24h", "7d", "all"} {
		p.Periods = append(p.Periods, link{since, address("/rates", form, url.Values{"since": {since}}), since == p.Since})
	}
	for _, name := range []string{"model", "client", "tool", "caller", "outcome", "trace", "until"} {
		if value := form.Get(name); value != "" {
			p.Filters = append(p.Filters, link{Text: name + " " + value, URL: address("/rates", form, url.Values{name: nil})})
		}
	}
	if p.By == "tool" {
		p.Next = "model"
	}
	if form.Get(p.Next) != "" {
		p.Next = ""
	}
}

// axis picks a round step, of which at most five reach the highest value.
func axis(highest float64) (step float64, steps int) {
	for _, step = range []float64{0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2} {
		if highest <= 5*step {
			break
		}
	}
	return step, max(1, int(math.Ceil(highest/step)))
}

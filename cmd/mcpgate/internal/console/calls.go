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

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/explain"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/rates"
	"github.com/mcpgate/mcpgate/internal/ledger"
)

const (
	callsPerPage = 50
	ratesPerPage = 100
)

func queryOf(form url.Values) explain.Query {
	get := func(name string) string { return strings.TrimSpace(form.Get(name)) }
	return explain.Query{
		Outcome: get("outcome"), Tool: get("tool"), Model: get("model"), Client: get("client"),
		Caller: get("caller"), Trace: get("trace"), Since: get("since"), Until: get("until"),
	}
}

type callsPage struct {
	explain.Query
	Outcomes            []string
	Calls               []explain.Call
	Error, Older, Where string
}

func calls(r *http.Request, l *ledger.Ledger) (view, error) {
	form := r.URL.Query()
	page := &callsPage{Query: queryOf(form), Where: l.Name()}
	v := view{Title: "Calls", Section: "calls", Data: page, template: "calls"}
	for _, outcome := range ledger.Outcomes() {
		page.Outcomes = append(page.Outcomes, string(outcome))
	}
	filter, invalid := page.Filter(time.Now())
	if invalid != nil {
		page.Error, v.status = invalid.Error(), http.StatusBadRequest
		return v, nil //nolint:nilerr // The form comes back, with the mistake beside it.
	}
	if page.Outcome != "" && !slices.Contains(page.Outcomes, page.Outcome) {
		page.Outcomes = append(page.Outcomes, page.Outcome) // several, from a link
	}
	filter.Before = form.Get("before")
	records, err := l.Calls.List(r.Context(), filter, callsPerPage+1)
	if len(records) > callsPerPage {
		records = records[:callsPerPage]
		form.Set("before", records[callsPerPage-1].ID)
		page.Older = "/calls?" + form.Encode()
	}
	page.Calls = explain.Calls(records...)
	return v, err
}

func call(r *http.Request, l *ledger.Ledger) (view, error) {
	s, err := explain.Find(r.Context(), l, strings.TrimSpace(r.PathValue("id")))
	if err != nil {
		return view{}, err
	}
	return view{Title: "Call " + s.ID, Section: "calls", template: "call", Data: struct {
		*explain.Explanation
		ContractLines []explain.Line
	}{s, explain.Lines(s.Schema)}}, nil
}

type ratesPage struct {
	By, Since          string
	Groupings, Periods []string
	Rows               []plottedRate
	Ticks              []tick
	More               int
}

// A plottedRate has its positions along the axis, as SVG lengths.
type plottedRate struct {
	rates.Rate
	X, XLow, XHigh string
	Calls          string // the address of its failures
}

type tick struct{ X, Label string }

func failureRates(r *http.Request, l *ledger.Ledger) (view, error) {
	form := r.URL.Query()
	page := &ratesPage{
		By: cmp.Or(form.Get("by"), "model"), Since: cmp.Or(form.Get("since"), "7d"),
		Groupings: rates.Groupings(), Periods: []string{"1h", "24h", "7d", "all"},
	}
	query := explain.Query{Since: strings.TrimPrefix(page.Since, "all")}
	filter, invalid := query.Filter(time.Now())
	if invalid == nil && !slices.Contains(page.Groupings, page.By) {
		invalid = fmt.Errorf("by: choose from %s", strings.Join(page.Groupings, ", "))
	}
	if invalid != nil {
		return errorPage(http.StatusBadRequest, "The address cannot be read", invalid.Error()), nil
	}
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
	for _, rate := range all {
		failures := url.Values{page.By: {rate.Name}, "outcome": {"rejected,repaired"}, "since": {query.Since}}
		page.Rows = append(page.Rows, plottedRate{rate, x(rate.Rate), x(rate.Low), x(rate.High), "/calls?" + failures.Encode()})
	}
	return view{Title: "Failure rates", Section: "rates", Data: page, template: "rates"}, err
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

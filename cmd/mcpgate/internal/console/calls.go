package console

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/explain"
	"github.com/mcpgate/mcpgate/internal/ledger"
)

const callsPerPage = 50

// address returns a page's address with the fields of form, as changes has them.
// Empty fields are left out.
func address(path string, form, changes url.Values) string {
	fields := url.Values{}
	maps.Copy(fields, form)
	maps.Copy(fields, changes)
	maps.DeleteFunc(fields, func(name string, _ []string) bool { return fields.Get(name) == "" })
	return strings.TrimSuffix(path+"?"+fields.Encode(), "?")
}

func queryOf(form url.Values) explain.Query {
	get := func(name string) string { return strings.TrimSpace(form.Get(name)) }
	return explain.Query{
		Outcome: get("outcome"), Tool: get("tool"), Model: get("model"), Client: get("client"),
		Caller: get("caller"), Trace: get("trace"), Since: get("since"), Until: get("until"),
	}
}

type callsPage struct {
	explain.Query
	Outcomes         []string
	Calls            []explain.Call
	Error, Where     string
	Misfit, Filtered bool
	// First and Last number the page's calls among the Total that match.
	First, Last, Total int
	Newer, Older       string
}

func calls(r *http.Request, l *ledger.Ledger) (view, error) {
	form := r.URL.Query()
	page := &callsPage{Query: queryOf(form), Outcomes: explain.Outcomes(), Where: l.Name(), Misfit: form.Get("misfit") != ""}
	page.Filtered = page.Misfit || page.Query != explain.Query{}
	v := view{Title: "Calls", Section: "calls", Data: page, template: "calls"}
	filter, invalid := page.Filter(time.Now())
	if invalid != nil {
		page.Error, v.status = invalid.Error(), http.StatusBadRequest
		return v, nil //nolint:nilerr // The form comes back, with the mistake beside it.
	}
	if page.Outcome != "" && !slices.Contains(page.Outcomes, page.Outcome) {
		page.Outcomes = append(page.Outcomes, page.Outcome) // several, from a link
	}
	filter.Misfit, filter.Partial = page.Misfit, form.Get("exact") == ""
	paged := filter
	paged.Before, paged.After = form.Get("before"), form.Get("after")
	records, err := l.Calls.List(r.Context(), paged, callsPerPage)
	if err != nil || len(records) == 0 {
		return v, err
	}
	// Calls that come in between the two counts can only raise the total.
	paged.Before, paged.After = "", records[0].ID
	newer, err := l.Calls.Count(r.Context(), paged)
	if err != nil {
		return v, err
	}
	page.Calls, page.First, page.Last = explain.Calls(records...), newer+1, newer+len(records)
	page.Total, err = l.Calls.Count(r.Context(), filter)
	if newer > 0 {
		page.Newer = address("/calls", form, url.Values{"before": nil, "after": {records[0].ID}})
	}
	if page.Last < page.Total {
		page.Older = address("/calls", form, url.Values{"after": nil, "before": {records[len(records)-1].ID}})
	}
	return v, err
}

func call(r *http.Request, l *ledger.Ledger) (view, error) {
	s, err := explain.Find(r.Context(), l, strings.TrimSpace(r.PathValue("id")))
	if err != nil {
		return view{}, err
	}
	toolURL, err := addressOfTool(r.Context(), l, s.Call)
	return view{Title: "Call " + s.ID, Section: "calls", template: "call", Data: struct {
		*explain.Explanation
		ContractLines []explain.Line
		ToolURL       string
	}{s, explain.Lines(s.Schema), toolURL}}, err
}

// Package console shows the ledger as read-only web pages. They have no script
// and no outside asset, and all that they know comes from the ledger and the
// configuration, so they are the same beside a gateway and without one.
package console

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/suggestion"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/internal/printable"
)

//go:embed pages static
var files embed.FS

const securityPolicy = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// A Console is an [http.Handler]. Whoever mounts it decides who may see it.
type Console struct {
	// Settings reads the configuration as it is now, for the suggestions. It may be nil.
	Settings func() (gateway.Config, error)

	ledgerConfig ledger.Config
	scope        string
	mux          *http.ServeMux
	templates    func() *template.Template

	searching sync.Mutex // One search for suggestions runs at a time, since each keeps calls in memory.

	mu     sync.Mutex
	ledger *ledger.Ledger
}

// New returns a console that opens the ledger when it is first looked at. The
// upstreams of the configuration scope come first.
func New(ledgerConfig ledger.Config, scope string) *Console {
	c := &Console{ledgerConfig: ledgerConfig, scope: scope, mux: http.NewServeMux(), templates: sync.OnceValue(parse)}
	c.mux.Handle("GET /{$}", c.page(c.overview))
	c.mux.Handle("GET /upstreams/{key}", c.page(upstreamPage))
	c.mux.Handle("GET /upstreams/{key}/{tool}", c.page(toolPage))
	c.mux.Handle("GET /calls", c.page(calls))
	c.mux.Handle("GET /calls/{id}", c.page(call))
	c.mux.Handle("GET /rates", c.page(failureRates))
	c.mux.Handle("GET /suggestions", c.page(c.suggestions))
	c.mux.HandleFunc("GET /find", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/calls/"+url.PathEscape(r.URL.Query().Get("id")), http.StatusSeeOther)
	})
	c.mux.Handle("GET /calls/{$}", c.page(call))
	c.mux.Handle("GET /static/{file}", http.FileServerFS(files))
	c.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "the console is read-only; the MCP endpoint is /mcp", http.StatusMethodNotAllowed)
			return
		}
		c.render(w, errorPage(http.StatusNotFound, "There is no such page", "The MCP endpoint is /mcp."))
	})
	return c
}

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", securityPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	c.mux.ServeHTTP(w, r)
}

// Close closes the ledger, if it was opened.
func (c *Console) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ledger == nil {
		return nil
	}
	return c.ledger.Close()
}

func (c *Console) open(ctx context.Context) (l *ledger.Ledger, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ledger == nil {
		c.ledger, err = ledger.OpenExisting(ctx, c.ledgerConfig)
	}
	return c.ledger, err
}

// A view is a page that is ready to be written.
type view struct {
	Title, Section string
	Data           any
	template       string
	status         int
}

func errorPage(status int, title, text string) view {
	return view{Title: title, Data: text, template: "error", status: status}
}

func (c *Console) page(build func(*http.Request, *ledger.Ledger) (view, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var v view
		l, err := c.open(r.Context())
		if err == nil {
			v, err = build(r, l)
		}
		switch ambiguous := new(ledger.AmbiguousError); {
		case errors.Is(err, ledger.ErrNoLedger):
			v = errorPage(http.StatusOK, "Nothing to show yet", fmt.Sprintf("So far %v. A gateway makes it when it starts.", err))
		case errors.Is(err, ledger.ErrNotFound):
			v = errorPage(http.StatusNotFound, "There is no such call", "It is not in the ledger "+l.Name()+". It may have been pruned.")
		case errors.As(err, &ambiguous):
			v = errorPage(http.StatusBadRequest, "Which call?", err.Error())
		case err != nil:
			v = errorPage(http.StatusInternalServerError, "The ledger cannot be read", err.Error())
		}
		c.render(w, v)
	})
}

func (c *Console) render(w http.ResponseWriter, v view) {
	var page bytes.Buffer
	if err := c.templates().ExecuteTemplate(&page, v.template, v); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(max(v.status, http.StatusOK))
	_, _ = page.WriteTo(w) // It fails only if the browser has disconnected.
}

func parse() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		// The template escapes markup; this shows what would be invisible, or reorder the page's text.
		"text":  printable.Text,
		"time":  func(t time.Time) string { return t.Format(time.DateTime + " MST") },
		"count": func(n int) string { return humanize.Comma(int64(n)) },
		"spans": spansOf,
		"yaml":  suggestion.YAML,
		"kind":  kindOf,
	}).ParseFS(files, "pages/*.html"))
}

// A span is part of a message, which puts names between backticks.
type span struct {
	Text string
	Code bool
}

func spansOf(message string) []span {
	if strings.Count(message, "`")%2 != 0 {
		return []span{{Text: message}}
	}
	var spans []span
	for i, text := range strings.Split(message, "`") {
		spans = append(spans, span{text, i%2 == 1})
	}
	return spans
}

// kindOf names the colour of a line's value.
func kindOf(value string) string {
	switch {
	case value == "" || strings.ContainsAny(value[:1], "{}[]("):
		return "bracket"
	case value[0] == '"':
		return "string"
	}
	return "literal"
}

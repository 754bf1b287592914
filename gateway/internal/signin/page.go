package signin

import (
	"errors"
	"html/template"
	"net/http"
)

// A page is a sentence or two, and the ways in which a person may prove who they are.
type page struct {
	Title, Text         string
	AskToken, AskIssuer bool
	SignOutURL          string
}

var pageTemplate = template.Must(template.New("").Parse(`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>{{.Title}} · mcpgate</title>
<style>body { font: 1rem/1.5 system-ui; max-width: 34rem; margin: 4rem auto; padding: 0 1rem } input, button { font: inherit; margin: .5rem 0 }</style>
<h1>{{.Title}}</h1>
<p>{{.Text}}</p>
{{- if .AskIssuer}}
<form method="post"><button name="issuer" value="yes">Continue with single sign-on</button></form>
{{- end}}
{{- if .AskToken}}
<form method="post">
<label>The token with which your client reaches mcpgate<br><input name="token" type="password" size="36" required></label>
<button>Continue</button>
</form>
{{- end}}
{{- with .SignOutURL}}
<p>To sign out later, open <a href="{{.}}">{{.}}</a>.</p>
{{- end}}
`))

// protect keeps a page out of frames and caches, and its address from other sites.
func protect(header http.Header) {
	header.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'")
	header.Set("Cache-Control", "no-store")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
}

func (v visit) show(status int, p page) {
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_ = pageTemplate.Execute(v.w, p) // If the browser has gone, there is nobody to tell.
}

// A pageError is an error that the person at the browser may see.
type pageError struct {
	status int
	text   string
}

func (e *pageError) Error() string { return e.text }

func (v visit) showError(err error) {
	shown, ok := errors.AsType[*pageError](err)
	if !ok {
		shown = &pageError{http.StatusServiceUnavailable, "mcpgate cannot use its ledger, and its log says why. Try again later."}
	}
	if shown.status >= http.StatusInternalServerError {
		v.Log.Warn("a caller could not sign in or out", "error", err)
	}
	v.show(shown.status, page{Title: "That did not work", Text: shown.text})
}

package upstreams

import (
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
)

// maxCookies keeps a server that sets a new cookie on each response from growing
// every request.
const maxCookies = 64

// A cookieJar returns to a server the cookies that it set, since a load balancer
// may find a session by nothing else. Each connection has its own, so a cookie
// never travels with another [Server]'s credentials.
type cookieJar struct {
	*cookiejar.Jar
	configured []*http.Cookie // from Config.Headers; the server cannot replace these
}

func newCookieJar(header http.Header) cookieJar {
	jar, _ := cookiejar.New(nil) // It never fails. Requests go to one host, so no list of public suffixes is needed.
	return cookieJar{jar, (&http.Request{Header: header}).Cookies()}
}

func (j cookieJar) SetCookies(u *url.URL, cookies []*http.Cookie) {
	for _, cookie := range cookies {
		sameName := func(other *http.Cookie) bool { return other.Name == cookie.Name }
		kept := j.Cookies(u)
		if !slices.ContainsFunc(j.configured, sameName) && (len(kept) < maxCookies || slices.ContainsFunc(kept, sameName)) {
			j.Jar.SetCookies(u, []*http.Cookie{cookie})
		}
	}
}

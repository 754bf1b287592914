package oauth

import (
	"net/http"
	"net/url"
	"testing"
	"time"
)

func TestPlainHTTPGoesNoFurtherThanTheUserChose(t *testing.T) {
	for _, test := range []struct {
		upstream, address string
		allowed           bool
	}{
		{"https://a.example/mcp", "https://b.example/token", true},
		{"https://a.example/mcp", "http://a.example/token", false},
		{"https://a.example/mcp", "http://127.0.0.1:9000/token", false},
		{"http://a.example/mcp", "http://a.example:9000/token", true},
		{"http://a.example/mcp", "http://b.example/token", false},
		{"http://localhost:1/mcp", "http://127.0.0.1:2/token", true},
	} {
		address, _ := url.Parse(test.address)
		if err := (Client{URL: test.upstream}).checkAddress(address); (err == nil) != test.allowed {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	for header, want := range map[string]time.Duration{
		"": minPause, "soon": minPause, "-3": minPause, "2": 2 * time.Second, "4000000000": maxPause,
		time.Now().Add(-time.Hour).UTC().Format(http.TimeFormat):    minPause,
		time.Now().Add(2 * time.Hour).UTC().Format(http.TimeFormat): maxPause,
	} {
		if got := Pause(&Error{RetryAfter: retryAfter(header)}); got != want {
			t.Errorf("%q: got %v, want %v", header, got, want)
		}
	}
}

package redact

import (
	"encoding/json"
	"net/url"
	"strconv"
	"strings"
	"testing"
)

func TestEchoesOfASecretAreRemoved(t *testing.T) {
	for echo, secret := range map[string]string{
		`gr\u00fcne-Wiese9`: "grüne-Wiese9", `gr\u00FCne-Wiese9`: "grüne-Wiese9", `gr%c3%bcne-Wiese9`: "grüne-Wiese9", `gr\xc3\xbcne-Wiese9`: "grüne-Wiese9",
		`back\\slash99`: `back\slash99`, `a\u0026b\/c9`: "a&b/c9", `key\ud83d\ude00`: "key😀", `it\'s-mine`: "it's-mine",
	} {
		if got := New(secret)(`\n 100% ` + echo + ` \ud83d %41`); got != `\n 100% [redacted] \ud83d %41` {
			t.Errorf("%s became %s", echo, got)
		}
	}
}

func TestASecretIsFoundUnderAnyThreeEncoders(t *testing.T) {
	unquoted := func(text string) string { return text[1 : len(text)-1] }
	encoders := []func(string) string{
		func(s string) string { return s }, url.QueryEscape, url.PathEscape,
		func(s string) string { return unquoted(strconv.QuoteToASCII(s)) },
		func(s string) string { text, _ := json.Marshal(s); return unquoted(string(text)) },
	}
	for _, secret := range []string{"grüne Wiese+9", `\back\n"slash\`, "<a&b>%41/😀", "line\none\ttab"} {
		for _, a := range encoders {
			for _, b := range encoders {
				for _, c := range encoders {
					echo := a(b(c("before-" + secret + "-after")))
					if got := New(secret)(echo); got != "before-[redacted]-after" {
						t.Errorf("%s became %s", echo, got)
					}
				}
			}
		}
	}
}

func TestJSONStaysValidWithoutItsSecrets(t *testing.T) {
	got := New("12345", `a"b"c`).JSON([]byte(`{"n": 9123456, "a\"b\"c": ["x12345", 1.0]}`))
	if want := `{"n":"9[redacted]6","[redacted]":["x[redacted]",1.0]}`; strings.TrimSpace(string(got)) != want {
		t.Errorf("got %s", got)
	}
}

package redact

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestArguments(t *testing.T) {
	token := "ghp_" + strings.Repeat("x", 36)
	pem := func(edge string) string { return "-----" + edge + " RSA PRIVATE KEY-----" }
	for sent, want := range map[string]string{
		`"` + pem("BEGIN") + `\nProc-Type: 4,ENCRYPTED\n\nMIIE\n` + pem("END") + ` ok"`: `"# ok"`,
		`"a ` + pem("BEGIN") + `\nMIIE"`:                                                `"a #"`,

		`{"password":"a","apiKey":7,"X-Auth":{"a":["b",null]}}`:    `{"password":"#","apiKey":"#","X-Auth":{"a":["#",null]}}`,
		`{"max_tokens":9007199254740993,"author":"me","key":"k"}`:  `{"max_tokens":9007199254740993,"author":"me","key":"k"}`,
		`{"headers":[{"value":"a","key":"Authorization"}]}`:        `{"headers":[{"value":"#","key":"Authorization"}]}`,
		`{"body":"{\"client_secret\": \"a\", \"n\": 1}"}`:          `{"body":"{\"client_secret\":\"#\",\"n\":1}"}`,
		`{"body":"{\"password\": \"hunter2\", oops"}`:              `{"body":"{\"password\": \"#\", oops"}`,
		`{"note":"it is open\u002dsesame!","open-sesame":1}`:       `{"note":"it is #!","#":1}`,
		`{"cmd":"curl -H 'Authorization: Bearer abcdefghijkl' x"}`: `{"cmd":"curl -H 'Authorization: Bearer #' x"}`,
		`{"url":"postgres://me:pw@db/x?token=abcd&n=1"}`:           `{"url":"postgres://me:#@db/x?token=#&n=1"}`,
		`{"args":["--token","a","b"],"t":"` + token + `"}`:         `{"args":["--token","#","b"],"t":"#"}`,
		`{"n":99,"n":1}`: `{"n":99,"n":1}`,
		`"[1]"`:          `"[1]"`,
		`{"token":"a`:    `"(not JSON)"`,
	} {
		got, _ := New("open-sesame").Arguments([]byte(sent))
		if want = strings.ReplaceAll(want, "#", Placeholder); string(got) != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
}

func TestKeptArgumentsAreCappedAndStillJSON(t *testing.T) {
	for name, sent := range map[string]string{
		"a long string":       `{"a":"` + strings.Repeat("é", 1<<20) + `"}`,
		"a secret at the cut": `{"a":"` + strings.Repeat("x", maxString-6) + `open-sesame"}`,
		"many items":          `[` + strings.Repeat(`"abc",`, 100_000) + `1]`,
		"deep":                strings.Repeat("[", 5000) + strings.Repeat("]", 5000),
	} {
		got, truncated := New("open-sesame").Arguments([]byte(sent))
		if !truncated || len(got) > maxArguments+2*maxString || !json.Valid(got) || strings.Contains(string(got), "open") {
			t.Errorf("%s: truncated is %v, with %d bytes: %.80s", name, truncated, len(got), got)
		}
	}
}

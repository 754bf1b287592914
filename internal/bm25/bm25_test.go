package bm25

import (
	"slices"
	"strings"
	"testing"
)

func TestWords(t *testing.T) {
	for text, want := range map[string]string{
		"listPullRequests of a repo": "list pull requests listpullrequests repo",
		"getURLPath, URLs":           "get url path geturlpath urls",
		"read_file-v2.txt":           "read file v2 txt",
		"ＡＰＩ天气":                      "api 天 天气 气",
		"メールを":                       "メー ール ルを",
		strings.Repeat("f", 41):      "",
	} {
		if got := strings.Join(Words(text), " "); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestSearch(t *testing.T) {
	x := New([]float64{3, 1}, [][]string{
		{"send_mail", "Sends a message, with a file attached."},
		{"readFile", "Reads text."},
		{"weather", "查询城市的天气预报"},
		{"mail", "メールを送信します"},
		{"readFile", "Reads text."},
	})
	for query, want := range map[string][]int{
		"reading the files": {1, 4, 0},
		"北京天气":              {2},
		"メール送信":             {3},
		"of the":            nil,
	} {
		if got := slices.Collect(x.Search(query)); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", query, got, want)
		}
	}
}

package console

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/explain"
)

func TestLinksLeadToWhatTheyName(t *testing.T) {
	server, pages := sample(t)
	page := ""
	open := func(path string, shows ...string) {
		t.Helper()
		page = fetch(t, server, http.MethodGet, path, http.StatusOK)
		samplePage{path, shows}.check(t, page)
	}
	follow := func(text string, shows ...string) {
		t.Helper()
		found := regexp.MustCompile(`href="([^"]*)"[^>]*>` + regexp.QuoteMeta(text)).FindStringSubmatch(page)
		if found == nil {
			t.Fatalf("there is no link %q in\n%s", text, page)
		}
		open(html.UnescapeString(found[1]), shows...)
	}

	open("/rates")
	follow("by tool →", "model model-d ×", "files__edit_file", "1 of 2 calls")
	follow("24h", "model model-d ×")
	follow("model model-d ×", "38 of 840 calls")
	open("/rates")
	follow("9 of 41 calls", ">9 calls<") // and not that model's call of an unknown tool
	follow("Clear filters", "1 to 50 of 844 calls")
	follow("Older calls", "51 to 100 of 844")
	follow("Older calls", "101 to 150 of 844")
	follow("← Newer calls", "51 to 100 of 844")

	printed := regexp.MustCompile(`quiet tight">([^<]+)`).FindStringSubmatch(page)[1]
	open("/calls?since="+url.QueryEscape(html.UnescapeString(printed)), "1 to 50 of 5")
	open("/calls?model=DEL-D&tool=edit", ">2 calls<")
	open("/find?id="+url.QueryEscape("(rejection "+rejection[:6]+"…)"), rejection)
	follow("See the tool", pages["tool"].shows...)
	open(pages["new-tool"].path)
	if strings.Index(page, "spare") < strings.Index(page, "<details") {
		t.Error("an unused definition stands before the comparison")
	}
}

func TestSourceAndContractLineUp(t *testing.T) {
	source, unused := splitUnused(explain.Lines([]byte(`{"$defs":{"a":{"$ref":"#/$defs/b"},"x":{"$ref":"#/$defs/y"},"y":true,"b":true},
		"required":["q"],"$ref":"#/$defs/a","type":"object"}`)))
	var got []string
	for _, row := range compare(source, explain.Lines([]byte(`{"type":["object"],"required":["p","q"],"title":"t"}`))) {
		sides := []string{"", "=", ""}
		if row.Differs {
			sides[1] = "|"
		}
		for i, line := range []*explain.Line{row.Source, row.Contract} {
			if line != nil {
				sides[2*i] = strings.TrimSpace(line.String())
			}
		}
		got = append(got, strings.Join(sides, ""))
	}
	want := []string{
		`{={`, `"$defs": {|`, `"a": {|`, `"$ref": "#/$defs/b"|`, `},|`, `"b": true|`, `},|`,
		`"required": [="required": [`, `"q"="q",`, `|"p"`, `],=],`, `"$ref": "#/$defs/a",|`,
		`"type": "object"|"type": [`, `|"object"`, `|],`, `|"title": "t"`, `}=}`,
	}
	if !slices.Equal(got, want) || len(unused) != 4 {
		t.Errorf("got\n%s\nand the unused lines %v", strings.Join(got, "\n"), unused)
	}
	if _, unused := splitUnused(explain.Lines([]byte(`{"$ref":"#a","$defs":{"b":{"$anchor":"a"}}}`))); unused != nil {
		t.Errorf("a definition with an anchor counts as unused: %v", unused)
	}
}

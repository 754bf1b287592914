package search

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/gateway/internal/models"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/upstreams"
)

var (
	sets   = flag.String("sets", "", "`folder` of labelled sets of queries, to measure recall on")
	corpus = flag.String("corpus", "", "`folder` of tools/list answers, to measure the list in front of")
)

type toolList struct{ Tools []json.RawMessage }

// viewOf returns a view of servers for a caller with search on.
func viewOf(tb testing.TB, servers map[string]toolList) *catalog.View {
	log := slog.New(slog.DiscardHandler)
	var all []catalog.Upstream
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		u := catalog.Upstream{UpstreamConfig: catalog.UpstreamConfig{Name: name, Prefix: name + "__"}, Phase: catalog.Live, Log: log}
		for _, definition := range servers[name].Tools {
			fields, _ := wire.ParseObject(definition)
			u.Tools = append(u.Tools, catalog.NewTool(upstreams.Tool{Name: fields.Text("name"), Definition: definition}, catalog.Override{}, log))
		}
		all = append(all, u)
	}
	table, err := models.NewTable(models.Config{Settings: models.Row{ToolSearch: models.SearchOn}})
	if err != nil {
		tb.Fatal(err)
	}
	view, _ := catalog.New(all, catalog.Settings{Models: table}).ViewOf(&peer.Peer{})
	return view
}

// readAll decodes each JSON file of a folder, by its name without the extension.
func readAll[T any](t *testing.T, folder string) map[string]T {
	if folder == "" {
		t.Skip("the data is other people's, and not in the repository; see docs/reference/search.md")
	}
	paths, _ := filepath.Glob(filepath.Join(folder, "*.json"))
	all := map[string]T{}
	for _, path := range paths {
		var value T
		data, err := os.ReadFile(path)
		if err = cmp.Or(err, json.Unmarshal(data, &value)); err != nil {
			t.Fatal(err)
		}
		all[strings.TrimSuffix(filepath.Base(path), ".json")] = value
	}
	if len(all) == 0 {
		t.Fatalf("%s has no JSON file", folder)
	}
	return all
}

func TestRecall(t *testing.T) {
	type label struct{ Upstream, Tool string }
	type set struct {
		Servers map[string]toolList
		Queries []struct {
			Query    string
			Relevant []label
		}
	}
	for name, set := range readAll[set](t, *sets) {
		view, recall := viewOf(t, set.Servers), 0.0
		for _, q := range set.Queries {
			for _, e := range best(view, q.Query, 5) {
				if slices.Contains(q.Relevant, label{e.Upstream.Name, e.Tool.Name}) {
					recall += 1 / float64(len(q.Relevant)*len(set.Queries))
				}
			}
		}
		t.Logf("%s: recall at 5 is %.3f", name, recall)
		if recall < 0.82 {
			t.Errorf("%s: want at least 0.82", name)
		}
	}
}

func wantShortList(t *testing.T, servers map[string]toolList) string {
	list := string(wire.Array(New(slog.New(slog.DiscardHandler)).List(viewOf(t, servers))...))
	t.Logf("the list has %d bytes", len(list))
	if len(list)/4 >= 1500 {
		t.Error("the list has 1,500 tokens or more")
	}
	return list
}

func TestTheListInFrontOfTheCorpus(t *testing.T) { wantShortList(t, readAll[toolList](t, *corpus)) }

func TestTheListStaysShortForAnyNumberOfUpstreams(t *testing.T) {
	if list := wantShortList(t, madeUp(2000, 1)); !strings.Contains(list, " more\"") {
		t.Error("the list does not say that it leaves upstreams out")
	}
}

// madeUp returns servers whose words are as unevenly frequent as those of real text.
func madeUp(servers, tools int) map[string]toolList {
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 2, 20_000)
	words := func(n int, separator string) string {
		all := make([]string, n)
		for i := range all {
			all[i] = fmt.Sprint("w", zipf.Uint64())
		}
		return strings.Join(all, separator)
	}
	all := map[string]toolList{}
	for s := range servers {
		var list toolList
		for i := range tools {
			list.Tools = append(list.Tools, fmt.Appendf(nil, `{"name":"%s_%d","description":%q,"inputSchema":{"type":"object","properties":{"a":{"type":"string","description":%q}}}}`,
				words(2, "_"), i, words(30, " "), words(40, " ")))
		}
		all[fmt.Sprint("server", s)] = list
	}
	return all
}

// BenchmarkSearch asks for the commonest words, so that nearly all 20,000 tools are scored.
func BenchmarkSearch(b *testing.B) {
	call := &catalog.Call{View: viewOf(b, madeUp(200, 100)), Arguments: []byte(`{"query":"w0 w1 w2 w5 w30 w900"}`)}
	b.Run("index", func(b *testing.B) {
		for b.Loop() {
			newIndex(call.View.Entries)
		}
	})
	b.Run("query", func(b *testing.B) {
		best(call.View, "", 1)
		for b.Loop() {
			if o := (searcher{}).Run(b.Context(), call, nil); o.Reason != "" {
				b.Fatal("nothing was found")
			}
		}
	})
}

package gateway

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/gateway/internal/catalog"
	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/upstreams"
)

func TestGauges(t *testing.T) {
	command := mcptest.NewStdioServer(t)
	up, down := stdioUpstream("up", command), Upstream{Config: upstreams.Config{Name: "down"}, Err: errors.New("no variable")}
	up.Curation.Exclude = []string{"hidden"}
	g, _ := start(t, Config{Upstreams: []Upstream{up, down}, LockFile: pinAt(t, "", described("a", "Adds."), described("b", "Bakes."))})
	server := command.Accept()
	server.Handshake()
	server.List(described("a", "Adds."), described("b", "Changed."), described("c", "New."), described("hidden", "New."))
	until(t, g, "it has started", (*catalog.Catalog).Started)
	request := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"%s"}}`
	session := openSession(t, g.Handler())
	post(t.Context(), g.Handler(), session, strings.Replace(request, "%s", "up__b", 1))
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		post(t.Context(), g.Handler(), session, strings.Replace(request, "%s", "up__a", 1))
	}()
	call := server.Expect(`…"tools/call"…`)

	metrics := scrape(t, g)
	for _, line := range []string{
		`mcpgate_upstream_up{mcpgate_upstream="up"} 1`, `mcpgate_upstream_up{mcpgate_upstream="down"} 0`,
		`mcpgate_tools_withheld{mcpgate_upstream="up"} 2`, `mcpgate_sessions 1`, `mcpgate_calls_in_flight 1`,
	} {
		wantMatch(t, metrics, "…\n"+line+"\n…")
	}
	server.Answer(call, `{"content":[]}`)
	<-answered
	wantMatch(t, scrape(t, g), "…\nmcpgate_calls_in_flight 0\n…")

	alerts, err := os.ReadFile("../deploy/alerts.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range regexp.MustCompile(`mcpgate_\w+`).FindAllString(string(alerts), -1) {
		if !regexp.MustCompile(`\b` + name + `\b`).MatchString(metrics) {
			t.Errorf("an example alert names %s, which is no metric or label", name)
		}
	}
}

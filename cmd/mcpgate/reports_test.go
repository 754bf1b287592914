package main

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/mcpgate/mcpgate/internal/pgtest"
)

// TestScripts runs the same script on SQLite.
func TestReportsOnPostgreSQL(t *testing.T) {
	params, url := scriptParams(t), pgtest.New(t).URL()
	setup := params.Setup
	params.Files = []string{"testdata/reports.txtar"}
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("MCPGATE_LEDGER", url)
		return setup(env)
	}
	testscript.Run(t, params)
}

// get URL prints a page, which must have the status 200.
func get(ts *testscript.TestScript, _ bool, args []string) {
	request, err := http.NewRequest(http.MethodGet, args[0], nil)
	ts.Check(err)
	printResponse(ts, request)
}

// post URL FILE sends each line of a file in one MCP session, and prints the answers.
func post(ts *testscript.TestScript, _ bool, args []string) {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	for line := range strings.Lines(ts.ReadFile(args[1])) {
		request, err := http.NewRequest(http.MethodPost, args[0], strings.NewReader(line))
		ts.Check(err)
		request.Header = header
		if session := printResponse(ts, request).Get("Mcp-Session-Id"); session != "" {
			header.Set("Mcp-Session-Id", session)
		}
	}
}

func printResponse(ts *testscript.TestScript, request *http.Request) http.Header {
	response, err := http.DefaultClient.Do(request)
	ts.Check(err)
	defer response.Body.Close()
	_, err = io.Copy(ts.Stdout(), response.Body)
	ts.Check(err)
	if response.StatusCode != http.StatusOK {
		ts.Fatalf("%s answered %s", request.URL, response.Status)
	}
	return response.Header
}

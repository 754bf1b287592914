package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/upstreams"
)

// askModel stands where a provider's SDK would. This model misspells a key, and
// mends it once it is told.
func askModel(tools []tool, results []result) (call gateway.Call, more bool) {
	arguments := `{"title":"Lunch","dry_run":true}`
	if len(results) > 0 {
		last := results[len(results)-1]
		news, _, _ := strings.Cut(last.Content[0].Text, "\nCorrect the arguments")
		fmt.Println("result:", news)
		if !strings.Contains(news, "did you mean `dryRun`") {
			return call, false
		}
		arguments = `{"title":"Lunch","dryRun":true}`
	}
	if len(tools) == 0 {
		return call, false
	}
	fmt.Println("call:", tools[0].Name, arguments)
	return gateway.Call{Name: tools[0].Name, Arguments: json.RawMessage(arguments)}, true
}

// notesServer is an MCP server in this process.
func notesServer() upstreams.Config {
	s := server.NewMCPServer("notes", "1", server.WithToolCapabilities(false))
	s.AddTool(mcp.NewTool("delete", mcp.WithString("title", mcp.Required()), mcp.WithBoolean("dryRun")),
		func(_ context.Context, r mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if r.GetBool("dryRun", false) {
				return mcp.NewToolResultText("Would delete " + r.GetString("title", "")), nil
			}
			return mcp.NewToolResultText("Deleted " + r.GetString("title", "")), nil
		})
	handler := server.NewStreamableHTTPServer(s, server.WithDisableStreaming(true))
	return upstreams.Config{Name: "notes", URL: "http://localhost/mcp", RoundTripper: inProcess{handler}}
}

type inProcess struct{ http.Handler }

func (p inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	p.ServeHTTP(w, r)
	return w.Result(), nil
}

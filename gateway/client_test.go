package gateway

import (
	"context"
	"fmt"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/mcpgate/mcpgate/upstreams"
)

func TestBetweenMCPGoClientsAndServer(t *testing.T) {
	echo := func(_ context.Context, r mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return mcp.NewToolResultText(r.GetString("text", "") + r.Header.Get("Authorization")), nil
	}
	upstream := server.NewMCPServer("real", "1", server.WithToolCapabilities(true))
	upstream.AddTool(mcp.NewTool("echo", mcp.WithString("text")), echo)
	back := httptest.NewServer(server.NewStreamableHTTPServer(upstream))
	t.Cleanup(back.Close)
	g, _ := start(t, Config{ListWait: time.Minute, Upstreams: []Upstream{{Config: upstreams.Config{Name: "up", URL: back.URL}}}})
	handler := httptest.NewServer(g.Handler())
	t.Cleanup(handler.Close)

	connect := func(options ...transport.StreamableHTTPCOption) *client.Client {
		c, err := client.NewStreamableHttpClient(handler.URL+"/mcp", options...)
		if err == nil {
			t.Cleanup(func() { c.Close() })
			err = c.Start(t.Context())
		}
		if err == nil {
			_, err = c.Initialize(t.Context(), mcp.InitializeRequest{})
		}
		if err != nil {
			t.Fatal(err)
		}
		return c
	}

	// Each client counts its ids from one, and its token must not go upstream.
	var callers sync.WaitGroup
	for i := range 4 {
		c := connect(transport.WithHTTPHeaders(map[string]string{"Authorization": "Bearer mine"}))
		for j := range 10 {
			callers.Go(func() {
				text := fmt.Sprint(i, j)
				result, err := c.CallTool(t.Context(), mcp.CallToolRequest{Params: mcp.CallToolParams{Name: "up__echo", Arguments: map[string]any{"text": text}}})
				if err != nil || mcp.GetTextFromContent(result.Content[0]) != text {
					t.Errorf("sent %q, got %+v, %v", text, result, err)
				}
			})
		}
	}
	callers.Wait()

	c := connect(transport.WithContinuousListening()) //nolint:staticcheck // The handshake revisions notify on this stream.
	told := make(chan string, 10)
	c.OnNotification(func(n mcp.JSONRPCNotification) { told <- n.Method })
	upstream.AddTool(mcp.NewTool("later"), echo)
	wantMatch(t, <-told, mcp.MethodNotificationToolsListChanged)
	if list, err := c.ListTools(t.Context(), mcp.ListToolsRequest{}); err != nil || len(list.Tools) != 2 {
		t.Errorf("got %+v, %v", list, err)
	}
}

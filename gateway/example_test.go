package gateway_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http/httptest"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/seal"
	"github.com/mcpgate/mcpgate/upstreams"
)

// startNotes starts an MCP server on loopback. Its one tool answers with the
// arguments that it got.
func startNotes() *httptest.Server {
	notes := server.NewMCPServer("notes", "1", server.WithToolCapabilities(false))
	notes.AddTool(mcp.NewTool("delete", mcp.WithString("title", mcp.Required()), mcp.WithBoolean("dryRun")),
		func(_ context.Context, r mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			arguments, err := json.Marshal(r.GetArguments())
			return mcp.NewToolResultText("The server got " + string(arguments)), err
		})
	return httptest.NewServer(server.NewStreamableHTTPServer(notes, server.WithDisableStreaming(true)))
}

// A program lists and calls tools with no listener of its own.
func Example() {
	notes := startNotes()
	defer notes.Close()

	gw, err := gateway.New(gateway.Config{
		Upstreams: []gateway.Upstream{{Config: upstreams.Config{Name: "notes", URL: notes.URL}}},
		ListWait:  time.Minute,
	})
	if err != nil {
		log.Panic(err)
	}
	defer gw.Close()

	// The model picks the form of the contracts, so list and call as the same caller.
	ctx, caller := context.Background(), gateway.Caller{Model: "gpt-5"}
	definitions, err := gw.ListTools(ctx, caller)
	if err != nil {
		log.Panic(err)
	}
	var tool struct {
		Name        string
		InputSchema struct{ Required []string }
	}
	if err := json.Unmarshal(definitions[0], &tool); err != nil {
		log.Panic(err)
	}
	fmt.Println(tool.Name, "requires", tool.InputSchema.Required)

	raw, err := gw.CallTool(ctx, caller, gateway.Call{Name: tool.Name, Arguments: []byte(`{"title": "Lunch", "dryRun": null}`)})
	if err != nil {
		log.Panic(err)
	}
	var result struct{ Content []struct{ Text string } }
	if err := json.Unmarshal(raw, &result); err != nil {
		log.Panic(err)
	}
	fmt.Println(result.Content[0].Text)
	// Output:
	// notes__delete requires [dryRun title]
	// The server got {"title":"Lunch"}
}

func ExampleGateway_CheckCall() {
	notes := startNotes()
	defer notes.Close()

	gw, err := gateway.New(gateway.Config{
		Upstreams: []gateway.Upstream{{Config: upstreams.Config{Name: "notes", URL: notes.URL}}},
		ListWait:  time.Minute,
	})
	if err != nil {
		log.Panic(err)
	}
	defer gw.Close()

	call := gateway.Call{Name: "notes__delete", Arguments: []byte(`{"title": "Lunch", "dry_run": true}`)}
	_, err = gw.CheckCall(context.Background(), gateway.Caller{}, call)
	if rejection, ok := errors.AsType[*seal.Rejection](err); ok {
		for _, v := range rejection.Violations {
			fmt.Println(v.Rule, "at", v.Path)
		}
	}
	// Output:
	// unknown-key at /dry_run
}

// Any MCP client can use the gateway through its handler.
func ExampleGateway_Handler() {
	notes := startNotes()
	defer notes.Close()

	gw, err := gateway.New(gateway.Config{
		Upstreams: []gateway.Upstream{{Config: upstreams.Config{Name: "notes", URL: notes.URL}}},
		ListWait:  time.Minute,
	})
	if err != nil {
		log.Panic(err)
	}
	// The gateway closes first, since a server waits for the streams that clients hold open.
	listener := httptest.NewServer(gw.Handler())
	defer listener.Close()
	defer gw.Close()

	ctx := context.Background()
	agent, err := client.NewStreamableHttpClient(listener.URL + "/mcp")
	if err != nil {
		log.Panic(err)
	}
	defer agent.Close()
	if _, err := agent.Initialize(ctx, mcp.InitializeRequest{}); err != nil {
		log.Panic(err)
	}
	list, err := agent.ListTools(ctx, mcp.ListToolsRequest{})
	if err != nil {
		log.Panic(err)
	}
	for _, tool := range list.Tools {
		fmt.Println(tool.Name)
	}
	// Output:
	// notes__delete
}

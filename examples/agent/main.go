// Agent is an agent loop that embeds the gateway: it takes the tools for its
// model, and passes the model's calls through, with no listener.
//
//	go run ./examples/agent
//
// The model and the server are stand-ins, so it needs no key and no network.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/mcpgate/mcpgate/gateway"
)

// A tool is what a provider is told of one.
type tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"inputSchema"`
	Strict      bool            `json:"-"`
}

// A result is what goes back to the model.
type result struct {
	Content []struct{ Text string }
	IsError bool
}

func main() {
	if err := run(context.Background(), "gpt-5"); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, model string) error {
	gw, err := gateway.New(gateway.Config{
		// A real server has a Command or a URL.
		Upstreams: []gateway.Upstream{{Config: notesServer()}},
		ListWait:  time.Minute,
	})
	if err != nil {
		return err
	}
	defer gw.Close()

	// The same caller lists and calls, so a call meets the contract that was shown.
	caller := gateway.Caller{Model: model}
	tools, err := toolsFor(ctx, gw, caller)
	if err != nil {
		return err
	}
	var results []result
	for {
		call, more := askModel(tools, results)
		if !more {
			return nil
		}
		r, err := pass(ctx, gw, caller, call)
		if err != nil {
			return err
		}
		results = append(results, r)
	}
}

func toolsFor(ctx context.Context, gw *gateway.Gateway, caller gateway.Caller) ([]tool, error) {
	row, err := gw.Models().Resolve(caller)
	if err != nil {
		return nil, err
	}
	definitions, err := gw.ListTools(ctx, caller)
	if err != nil {
		return nil, err
	}
	tools := make([]tool, len(definitions))
	for i, definition := range definitions {
		if err := json.Unmarshal(definition, &tools[i]); err != nil {
			return nil, err
		}
		tools[i].Strict = *row.Strict
		fmt.Printf("tool: %s, sealed for %s, strict %t\n", tools[i].Name, row.Profile, tools[i].Strict)
	}
	return tools, nil
}

// pass runs one call. A rejection is a result like any other, written for the
// model to act on, and so is the name of a tool that does not exist.
func pass(ctx context.Context, gw *gateway.Gateway, caller gateway.Caller, call gateway.Call) (result, error) {
	var r result
	raw, err := gw.CallTool(ctx, caller, call)
	if errors.Is(err, gateway.ErrUnknownTool) {
		return result{Content: []struct{ Text string }{{err.Error()}}, IsError: true}, nil
	}
	if err == nil {
		err = json.Unmarshal(raw, &r)
	}
	return r, err
}

package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/report"
	"github.com/mcpgate/mcpgate/internal/version"
	"github.com/mcpgate/mcpgate/seal"
)

// Tour makes real calls to the server and to the gateway at gatewayURL, and
// describes each on out. It fails if a call does not end as described.
func (s *Server) Tour(ctx context.Context, out io.Writer, gatewayURL string, opts seal.Options) error {
	s.tools.Seal(opts)
	edit, err := s.tools.Find("edit_note")
	if err != nil {
		return err
	}
	diff, err := report.Diff(edit, opts.Profile)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "1. mcpgate seals a server's loose schema into a contract.\n\n%s", indent(diff))

	for i, step := range []struct {
		caption, url, tool, arguments string
		arrives                       bool
	}{
		{
			"Without the gateway, a model asks for a preview but writes dry_run. The note is overwritten.",
			s.URL, "edit_note", `{"oldText": "Monday", "newText": "Friday", "dry_run": true}`, true,
		},
		{
			"The same mistake through the gateway is stopped, with what the model needs to try again.",
			gatewayURL, Name + "__edit_note", `{"oldText": "Friday", "newText": "Sunday", "dry_run": true}`, false,
		},
		{
			"The corrected call goes through.",
			gatewayURL, Name + "__edit_note", `{"oldText": "Friday", "newText": "Sunday", "dryRun": true}`, true,
		},
	} {
		before := s.calls.Load()
		answer, err := call(ctx, step.url, step.tool, step.arguments)
		if err != nil {
			return fmt.Errorf("calling %s at %s: %w", step.tool, step.url, err)
		}
		fmt.Fprintf(out, "\n%d. %s\n\n   > %s %s\n", i+2, step.caption, step.tool, step.arguments)
		for _, content := range answer.Content {
			fmt.Fprintln(out, indent(mcp.GetTextFromContent(content)))
		}
		if arrived := s.calls.Load() > before; arrived != step.arrives || answer.IsError == step.arrives {
			return errors.New("that call did not end as described, which is a fault in mcpgate")
		}
	}
	fmt.Fprint(out, "\nNow try a server of your own: mcpgate add NAME -- COMMAND\n")
	return nil
}

// call connects as any client would, and makes one call.
func call(ctx context.Context, url, tool, arguments string) (*mcp.CallToolResult, error) {
	c, err := client.NewStreamableHttpClient(url)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	if err := c.Start(ctx); err != nil {
		return nil, err
	}
	hello := mcp.InitializeParams{ClientInfo: mcp.Implementation{Name: "mcpgate-demo", Version: version.String()}}
	if _, err := c.Initialize(ctx, mcp.InitializeRequest{Params: hello}); err != nil {
		return nil, err
	}
	return c.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)}})
}

func indent(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		if line != "\n" {
			out.WriteString("   ")
		}
		out.WriteString(line)
	}
	return out.String()
}

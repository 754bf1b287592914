// Package demo is a small MCP server with the usual loose schemas, and a tour
// that calls it with and without a gateway in between.
package demo

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/toollist"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
	"github.com/mcpgate/mcpgate/internal/version"
)

// Name is the server's name as an upstream.
const Name = "notes"

//go:embed tools.json
var toolsJSON []byte

// Server keeps one note. Like most servers, it ignores keys that it does not know.
type Server struct {
	URL string

	tools   toollist.List
	http    *http.Server
	stopped chan error
	calls   atomic.Int64

	mu     sync.Mutex
	text   string
	labels map[string]string
}

// Start serves streamable HTTP on a free loopback port.
func Start() (*Server, error) {
	s := &Server{text: "Lunch on Monday.", labels: map[string]string{}, stopped: make(chan error, 1)}
	var err error
	if s.tools, err = toollist.Parse(userfile.File{Name: "tools.json", Text: toolsJSON}); err != nil {
		return nil, err
	}
	handlers := map[string]func(arguments) (string, error){"edit_note": s.edit, "label_note": s.label, "read_note": s.read}
	tools := server.NewMCPServer(Name, version.String())
	for _, tool := range s.tools {
		tools.AddTool(mcp.NewToolWithRawSchema(tool.Name, tool.Description(), json.RawMessage(tool.Source)), s.handle(handlers[tool.Name]))
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s.URL = "http://" + listener.Addr().String() + "/mcp"
	s.http = &http.Server{Handler: server.NewStreamableHTTPServer(tools), ReadHeaderTimeout: 10 * time.Second}
	go func() { s.stopped <- s.http.Serve(listener) }()
	return s, nil
}

// Close stops the server.
func (s *Server) Close() error {
	err := s.http.Close()
	<-s.stopped
	return err
}

type arguments struct {
	OldText string            `json:"oldText"`
	NewText string            `json:"newText"`
	DryRun  bool              `json:"dryRun"`
	Labels  map[string]string `json:"labels"`
}

func (s *Server) handle(run func(arguments) (string, error)) server.ToolHandlerFunc {
	return mcp.NewTypedToolHandler(func(_ context.Context, _ mcp.CallToolRequest, args arguments) (*mcp.CallToolResult, error) {
		s.calls.Add(1)
		s.mu.Lock()
		defer s.mu.Unlock()
		text, err := run(args)
		if err != nil {
			return mcp.NewToolResultErrorFromErr("Failed", err), nil
		}
		return mcp.NewToolResultText(text), nil
	})
}

func (s *Server) edit(args arguments) (string, error) {
	if !strings.Contains(s.text, args.OldText) {
		return "", fmt.Errorf("%q is not in the note", args.OldText)
	}
	edited := strings.Replace(s.text, args.OldText, args.NewText, 1)
	if args.DryRun {
		return "Preview, not saved: " + edited, nil
	}
	s.text = edited
	return "Saved: " + edited, nil
}

func (s *Server) label(args arguments) (string, error) {
	maps.Copy(s.labels, args.Labels)
	return s.read(args)
}

func (s *Server) read(arguments) (string, error) {
	labels, err := json.Marshal(s.labels)
	return fmt.Sprintf("%s Labels: %s", s.text, labels), err
}

package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

// runRole runs as one of the processes that mcpgate is compared with, or stands in front of.
// Each ends with its standard input, and so with the run that started it.
func runRole(args []string) error {
	flags := flag.NewFlagSet("role", flag.ExitOnError)
	role := flags.String("role", "", "upstream, proxy or relay")
	revision := flags.String("revision", "", "the protocol revision to speak")
	stdio := flags.Bool("stdio", false, "an upstream serves stdio")
	tools := flags.Int("tools", 1, "how many tools an upstream has")
	list := flags.String("list", "", "a tools/list answer for an upstream to give instead")
	target := flags.String("url", "", "the upstream of a proxy or relay; without one, a relay starts its own")
	if err := flags.Parse(args[1:]); err != nil {
		return err
	}
	var handler http.Handler
	var err error
	switch *role {
	case "upstream":
		var u *upstream
		if u, err = newUpstream(era(*revision), *tools, *list); err == nil && *stdio {
			return u.serveStdio(os.Stdin, os.Stdout)
		}
		handler = u
	case "proxy":
		handler, err = newProxy(*target)
	default:
		handler, err = newRelay(era(*revision), *target)
	}
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "url=http://%s/mcp\n", listener.Addr())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	return (&http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}).Serve(listener)
}

// pooledTransport keeps a connection for each client, which Go's default would not.
func pooledTransport() *http.Transport { return &http.Transport{MaxIdleConnsPerHost: 256} }

func newProxy(target string) (http.Handler, error) {
	u, err := url.Parse(target)
	if err != nil {
		return nil, err
	}
	u.Path = ""
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(u) }, Transport: pooledTransport()}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Otherwise a quick answer closes the request's body under the transport, which then drops the connection.
		_ = http.NewResponseController(w).EnableFullDuplex()
		proxy.ServeHTTP(w, r)
	}), nil
}

// newRelay is what most gateways in Go are: mcp-go's server in front of its client, checking nothing.
func newRelay(e era, target string) (http.Handler, error) {
	var upstreamTransport transport.Interface = transport.NewStdio(os.Args[0], nil, stdioUpstream(e)...)
	if target != "" {
		var err error
		if upstreamTransport, err = transport.NewStreamableHTTP(target, transport.WithHTTPBasicClient(&http.Client{Transport: pooledTransport()})); err != nil {
			return nil, err
		}
	}
	ctx := context.Background()
	c := client.NewClient(upstreamTransport, client.WithProtocolVersion(string(e)))
	if err := c.Start(ctx); err != nil {
		return nil, err
	}
	if _, err := c.Initialize(ctx, mcp.InitializeRequest{Params: mcp.InitializeParams{ProtocolVersion: string(e), ClientInfo: mcp.Implementation{Name: "relay", Version: "1"}}}); err != nil {
		return nil, err
	}
	listed, err := c.ListTools(ctx, mcp.ListToolsRequest{})
	if err != nil {
		return nil, err
	}
	s := server.NewMCPServer("relay", "1")
	for _, tool := range listed.Tools {
		s.AddTool(tool, func(ctx context.Context, call mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return c.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{Name: call.Params.Name, Arguments: call.Params.Arguments}})
		})
	}
	return server.NewStreamableHTTPServer(s), nil
}

func stdioUpstream(e era, more ...string) []string {
	return append([]string{"role", "-role=upstream", "-stdio", "-revision=" + string(e)}, more...)
}

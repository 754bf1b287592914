package toollist

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/upstreams"
)

// Upstream returns a server, in memory, that lists the well-formed tools and
// runs none. So saved tools take the same path through a gateway as live ones.
func (l List) Upstream(name string) upstreams.Config {
	var definitions []json.RawMessage
	for _, tool := range l {
		if tool.Err == nil {
			fields, _ := wire.ParseObject(tool.definition) // A lone schema has none.
			definitions = append(definitions, fields.With("name", wire.String(tool.Name)).With("inputSchema", json.RawMessage(tool.Source)).JSON())
		}
	}
	list := wire.Object{{Key: "tools", Value: wire.Array(definitions...)}}.JSON()
	return upstreams.Config{Name: name, URL: "http://localhost/", RoundTripper: lister(list)}
}

// A lister is the result of tools/list, and a transport that serves it.
type lister json.RawMessage

func (l lister) RoundTrip(request *http.Request) (*http.Response, error) {
	response := &http.Response{StatusCode: http.StatusMethodNotAllowed, Header: http.Header{}, Body: http.NoBody, Request: request}
	if request.Method != http.MethodPost {
		return response, nil
	}
	defer request.Body.Close()
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	message, err := wire.Parse(body)
	if err != nil || message.ID == nil {
		response.StatusCode = http.StatusAccepted
		return response, err
	}
	outcome := `"error":{"code":-32601,"message":"a file of tools can only be listed"}`
	switch message.Method {
	case wire.MethodInitialize:
		outcome = `"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"file","version":"1"}}`
	case wire.MethodListTools:
		outcome = `"result":` + string(l)
	}
	response.StatusCode = http.StatusOK
	response.Header.Set("Content-Type", "application/json")
	response.Body = io.NopCloser(bytes.NewReader(fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,%s}`, message.ID, outcome)))
	return response, nil
}

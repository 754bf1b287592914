package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
)

// An era of the protocol is named by its latest revision.
type era string

const (
	handshake era = "2025-11-25"
	stateless era = "2026-07-28"
)

// An upstream does as little as a server can.
type upstream struct {
	era   era
	tools json.RawMessage
}

func newUpstream(e era, count int, list string) (*upstream, error) {
	if list != "" {
		var answer struct{ Tools json.RawMessage }
		data, err := os.ReadFile(list)
		if err == nil {
			err = json.Unmarshal(data, &answer)
		}
		tools, _ := json.Marshal(answer.Tools) // on one line
		return &upstream{e, tools}, err
	}
	tools := fmt.Appendf(nil, "[%s,"+echoFormat, issueTool, "")
	for i := 1; i < count; i++ {
		tools = fmt.Appendf(tools, ","+echoFormat, fmt.Sprint(i))
	}
	return &upstream{e, append(tools, ']')}, nil
}

// answer returns nil for a notification.
func (u *upstream) answer(message []byte) []byte {
	var request struct {
		ID     json.RawMessage
		Method string
		Params struct {
			Name      string
			Arguments struct {
				N     int
				Large bool
			}
		}
	}
	if json.Unmarshal(message, &request) != nil || request.ID == nil {
		return nil
	}
	kind, cache := "", ""
	if u.era == stateless {
		kind, cache = `"resultType":"complete",`, `"ttlMs":60000,"cacheScope":"public",`
	}
	out := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,`, request.ID)
	switch arguments := request.Params.Arguments; {
	case request.Params.Name == typicalCall.tool:
		return fmt.Appendf(out, `"result":{%s"content":[{"type":"text","text":"got %d."}],"structuredContent":{"n":%[2]d,%s}}}`+"\n", kind, arguments.N, issue)
	case request.Method == "tools/call" && arguments.Large:
		return fmt.Appendf(out, `"result":{%s"content":[{"type":"text","text":"got %d.%s"}]}}`+"\n", kind, arguments.N, largeText)
	case request.Method == "tools/call":
		return fmt.Appendf(out, `"result":{%s"content":[{"type":"text","text":"got %d."}]}}`+"\n", kind, arguments.N)
	case request.Method == "tools/list":
		return fmt.Appendf(out, `"result":{%s%s"tools":%s}}`+"\n", kind, cache, u.tools)
	case request.Method == "initialize" && u.era == handshake:
		return fmt.Appendf(out, `"result":{"protocolVersion":%q,"capabilities":{"tools":{}},"serverInfo":{"name":"echo","version":"1"}}}`+"\n", u.era)
	case request.Method == "server/discover" && u.era == stateless:
		return fmt.Appendf(out, `"result":{%s%s"supportedVersions":[%q],"capabilities":{"tools":{}}}}`+"\n", kind, cache, u.era)
	default:
		return append(out, `"error":{"code":-32601,"message":"method not found"}}`+"\n"...)
	}
}

func (u *upstream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	message, err := io.ReadAll(r.Body)
	if err != nil || r.Method != http.MethodPost {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	answer := u.answer(message)
	if answer == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(answer) // the client notices a short reply
}

func (u *upstream) serveStdio(in io.Reader, out io.Writer) error {
	lines := bufio.NewScanner(in)
	for lines.Scan() {
		if _, err := out.Write(u.answer(lines.Bytes())); err != nil {
			return err
		}
	}
	return lines.Err()
}

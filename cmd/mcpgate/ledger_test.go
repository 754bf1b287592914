//go:build unix

package main

import (
	"bufio"
	"database/sql"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/mcpgate/mcpgate/internal/mcptest"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// A process is a real mcpgate, with only a client's bare environment.
type process struct {
	*exec.Cmd
	t     *testing.T
	in    io.Writer
	lines *bufio.Scanner
}

func runIn(t *testing.T, home string, args ...string) *process {
	cmd := exec.CommandContext(t.Context(), "mcpgate", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = home, []string{"HOME=" + home}, t.Output()
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // The end of the test's context has killed it.
	return &process{cmd, t, in, bufio.NewScanner(out)}
}

// waitForLine returns the next line that matches.
func (r *process) waitForLine(pattern string) string {
	r.t.Helper()
	for r.lines.Scan() {
		if mcptest.Match(pattern, r.lines.Text()) {
			return r.lines.Text()
		}
		r.t.Log(r.lines.Text())
	}
	r.t.Fatalf("%s ended without printing %s", r.Args, pattern)
	return ""
}

func (r *process) stop(signal syscall.Signal) {
	r.t.Helper()
	_ = r.Process.Signal(signal) // If it has gone, Wait says why.
	if err := r.Wait(); err != nil && signal != syscall.SIGKILL {
		r.t.Errorf("%s: %v", r.Args, err)
	}
}

// waitForInFlight waits until the ledger under home holds the provisional records of
// that many calls. No command shows those, so it reads the database itself.
func waitForInFlight(t *testing.T, home string, want int) {
	t.Helper()
	var path string
	waitUntil(t, "the ledger exists", func() bool {
		_ = filepath.WalkDir(home, func(file string, _ fs.DirEntry, _ error) error {
			if filepath.Base(file) == "ledger.db" {
				path = file
			}
			return nil
		})
		return path != ""
	})
	db, err := sql.Open("sqlite", "file:"+path+"?mode=ro")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	waitUntil(t, "the calls are recorded as in flight", func() bool {
		var got int
		return db.QueryRow("SELECT COUNT(*) FROM in_flight").Scan(&got) == nil && got == want
	})
}

func TestTheLedgerOutlivesItsGateways(t *testing.T) {
	t.Parallel() // It spends most of its time waiting for a lease to lapse.
	var hung atomic.Int32
	arrived := make(chan struct{}, 2)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		request, _ := wire.ParseObject(body)
		if strings.Contains(string(body), `"hang":true`) {
			hung.Add(1)
			arrived <- struct{}{}
			<-r.Context().Done()
			return
		}
		member, known := map[string]string{
			"initialize": `"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}`,
			"tools/list": `"result":{"tools":[{"name":"pay","inputSchema":{"type":"object","properties":{"hang":{"type":"boolean"}}}}]}`,
			"tools/call": `"result":{"content":[{"type":"text","text":"paid"}]}`,
		}[request.Text("method")]
		if !known {
			member = `"error":{"code":-32601,"message":"no such method"}`
		}
		if request.Get("id") == nil {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, request.Get("id"), member)
	}))
	t.Cleanup(upstream.Close)
	home := t.TempDir()
	if err := os.WriteFile(filepath.Join(home, "mcpgate.yaml"), []byte("upstreams: {bank: {url: '"+upstream.URL+"'}}"), 0o600); err != nil {
		t.Fatal(err)
	}
	serve := func() *process {
		r := runIn(t, home, "serve", "--stdio")
		fmt.Fprintln(r.in, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`)
		r.waitForLine(`…"id":0…`)
		return r
	}
	call := func(r *process, id int, rest string) {
		fmt.Fprintf(r.in, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"bank__pay","arguments":%s}}`+"\n", id, rest)
	}
	const keyed = `{"hang":true},"_meta":{"mcpgate/idempotency-key":"k"}`

	first := serve()
	call(first, 1, keyed)
	<-arrived
	call(first, 3, `{"hang":true}`)
	<-arrived
	waitForInFlight(t, home, 2)
	call(first, 2, `{"hung":1}`)
	id := regexp.MustCompile(`rejection (\w+)`).FindStringSubmatch(first.waitForLine(`…"id":2…`))[1]
	first.stop(syscall.SIGKILL)
	runIn(t, home, "why", id[:6]).waitForLine(`…"hung": 1  <-- [1]`)

	// The duplicate waits out the dead gateway's lease.
	follow, second := runIn(t, home, "calls", "--follow", "--json"), serve()
	follow.waitForLine(`{"id":"` + id + `"…`)
	call(second, 1, keyed)
	repeat := second.waitForLine(`…"id":1…"outcome":"unknown"…`)
	if hung.Load() != 2 {
		t.Errorf("two calls were sent %d times", hung.Load())
	}
	// Both calls that were in flight get a record.
	for range 2 {
		follow.waitForLine(`…"outcome":"unknown"…the gateway died while…`)
	}
	runIn(t, home, "why", regexp.MustCompile(`call (\w+) had this`).FindStringSubmatch(repeat)[1]).waitForLine(`…the gateway died while…`)
	call(second, 2, `{}`)
	second.waitForLine(`…"id":2…paid…`)
	second.stop(syscall.SIGTERM)
	follow.waitForLine(`…"outcome":"ok"…`)
	follow.stop(syscall.SIGTERM)

	console := runIn(t, home, "console", "--port", "0")
	response, err := http.Get(regexp.MustCompile(`http://\S+/`).FindString(console.waitForLine("The console is at …")))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if page, _ := io.ReadAll(response.Body); !mcptest.Match("…<b>bank</b>…1 tool…/calls/"+id+"…", string(page)) {
		t.Errorf("the console shows %s", page)
	}
	console.stop(syscall.SIGTERM)
}

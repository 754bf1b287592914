//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/internal/mcptest"
)

// A stdioGateway is the real program on stdio, in front of a scripted upstream.
type stdioGateway struct {
	*exec.Cmd
	t        *testing.T
	upstream *mcptest.StdioServer
	file     string
	home     string
	log      *mcptest.Log
	stdin    io.WriteCloser
	stdout   *bufio.Scanner
}

func startStdioGateway(t *testing.T) (*stdioGateway, *mcptest.Peer) {
	s := &stdioGateway{t: t, upstream: mcptest.NewStdioServer(t), file: filepath.Join(t.TempDir(), "mcpgate.yaml"), home: t.TempDir(), log: &mcptest.Log{}}
	s.configure("")
	s.Cmd = exec.Command("mcpgate", "serve", "--stdio", "--config", s.file)
	s.Env, s.Stderr = []string{"HOME=" + s.home, "GOCOVERDIR=" + t.TempDir()}, s.log
	s.stdin, _ = s.StdinPipe()
	stdout, _ := s.StdoutPipe()
	s.stdout = bufio.NewScanner(stdout)
	if s.Start() != nil {
		t.Fatal("cannot start mcpgate")
	}
	t.Cleanup(func() {
		_ = s.Process.Kill()
		_ = s.Wait()
	})
	fmt.Fprintln(s.stdin, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`)
	upstream := s.upstream.Accept()
	upstream.Handshake()
	upstream.List(`{"name":"t"}`)
	return s, upstream
}

func (s *stdioGateway) configure(more string) {
	text := fmt.Sprintf("drain_timeout: 1m\nupstreams:\n  up:\n    command: %q\n    env_file: .env\n%s", s.upstream.Command, more)
	var env strings.Builder
	for name, value := range s.upstream.Env {
		fmt.Fprintf(&env, "%s=%s\n", name, value)
	}
	if os.WriteFile(filepath.Join(filepath.Dir(s.file), ".env"), []byte(env.String()), 0o600) != nil || os.WriteFile(s.file, []byte(text), 0o600) != nil {
		s.t.Fatal("cannot write the configuration")
	}
}

func (s *stdioGateway) call(upstream *mcptest.Peer, name string) (request string) {
	s.t.Helper()
	fmt.Fprintf(s.stdin, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q}}`+"\n", name)
	return upstream.Expect(`…"tools/call"…`)
}

func (s *stdioGateway) wantAnswer() {
	s.t.Helper()
	for s.stdout.Scan() {
		if strings.Contains(s.stdout.Text(), `"id":1,"result":{}`) {
			return
		}
	}
	s.t.Fatalf("no answer came; the log is %s", s.log)
}

// wantLedger waits for the outcomes of all calls so far, as another process reads them.
func (s *stdioGateway) wantLedger(want string) {
	s.t.Helper()
	var got []string
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		calls := exec.Command("mcpgate", "calls", "--json", "--config", s.file)
		calls.Env, got = s.Env, nil
		out, _ := calls.Output()
		for _, found := range regexp.MustCompile(`"outcome": ?"(\w+)"`).FindAllSubmatch(out, -1) {
			got = append(got, string(found[1]))
		}
		if strings.Join(got, " ") == want {
			return
		}
	}
	s.t.Errorf("the ledger has %q, want %s", got, want)
}

func (s *stdioGateway) waitForLog(pattern string) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !mcptest.Match("…"+pattern+"…", s.log.String()); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("the log lacks %s:\n%s", pattern, s.log)
		}
	}
}

func TestNoDescendantOutlivesAKilledGateway(t *testing.T) {
	t.Parallel()
	s, child := startStdioGateway(t)
	child.Send("!spawn", "!detach", "!ignore-shutdown")
	child.Expect("ok")
	grandchild, other := s.upstream.Accept(), s.upstream.Accept()
	fmt.Fprintln(s.stdin, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"up__t","_meta":{"mcpgate/idempotency-key":"k"}}}`)
	child.Expect(`…"tools/call"…`)
	_ = s.Process.Kill()
	for s.stdout.Scan() {
		if strings.Contains(s.stdout.Text(), `"id":1,`) {
			t.Errorf("the call got %s", s.stdout.Text())
		}
	}
	child.ExpectEnd()
	grandchild.ExpectEnd()
	other.ExpectEnd()
	s.wantLedger("unknown")
}

func TestStoppingDrains(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*stdioGateway) error{
		"SIGTERM":      func(s *stdioGateway) error { return s.Process.Signal(syscall.SIGTERM) },
		"end of stdin": func(s *stdioGateway) error { return s.stdin.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			s, child := startStdioGateway(t)
			request := s.call(child, "up__t")
			if err := stop(s); err != nil {
				t.Fatal(err)
			}
			// A call gets this record only if it lasts, so not if stopping cuts it short.
			waitForInFlight(t, s.home, 1)
			child.Answer(request, `{}`)
			s.wantAnswer()
			child.ExpectEnd()
			if err := s.Wait(); err != nil {
				t.Errorf("%v; the log is %s", err, s.log)
			}
			s.wantLedger("ok")
		})
	}
}

func TestReloading(t *testing.T) {
	t.Parallel()
	s, child := startStdioGateway(t)
	s.configure("    prefx: oops\n")
	s.waitForLog(`old one stays in force…mcpgate.yaml:6…did you mean`)
	child.Answer(s.call(child, "up__t"), `{}`)
	s.wantAnswer()

	s.configure("    prefix: new_\nlog_level: debug\n")
	s.waitForLog("only after a restart…log_level…reloaded")
	child.Answer(s.call(child, "new_t"), `{}`)
	s.wantAnswer()

	s.configure("    prefix: new_\nlog_level: debug\ntool_search: auto\n")
	s.waitForLog("reloaded the configuration…keys=[log_level]…reloaded the configuration")

	// The file stays the same, so only the signal can bring this in.
	s.upstream.Env["ROTATED"] = "yes"
	s.configure("    prefix: new_\nlog_level: debug\ntool_search: auto\n")
	request := s.call(child, "new_t")
	if err := s.Process.Signal(syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	s.upstream.Accept().Handshake()
	child.Answer(request, `{}`)
	s.wantAnswer()
	child.ExpectEnd()
	s.wantLedger("ok ok ok")
}

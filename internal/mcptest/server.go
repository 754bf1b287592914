// Package mcptest lets a test play an MCP peer line by line. For a stdio server
// it runs the test binary again as a real child process, which hands its stdin
// and stdout to the test over loopback.
package mcptest

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

const addressVariable = "MCPGATE_TEST_PUPPET"

// A Stage is where a test meets the processes that run its Command.
type Stage struct {
	Command string
	Env     map[string]string

	t        testing.TB
	listener *net.TCPListener
}

// NewStage returns a stage that lasts as long as the test.
func NewStage(t testing.TB) *Stage {
	t.Helper()
	command, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	env := map[string]string{
		addressVariable: listener.Addr().String(),
		// Without these, an instrumented binary lingers or complains as it exits.
		"GORACE":     "atexit_sleep_ms=0",
		"GOCOVERDIR": t.TempDir(),
	}
	return &Stage{Command: command, Env: env, t: t, listener: listener}
}

// Accept waits for the next process. A line sent to it appears on its stdout,
// unless it is one of these:
//
//	!stderr TEXT   write a line to stderr
//	!print TEXT    write to stdout, with no line break
//	!env           send the test the environment
//	!spawn         start a stubborn grandchild, which also comes to the stage
//	!detach        the same, with a bare environment and, on Linux, outside the process group
//	!stubborn      outlive the end of stdin and SIGTERM
//	!deaf          at the next bytes on stdin, say "deaf" and stop reading
//	!exit CODE
//
// The commands env, stubborn and deaf answer with one line.
func (s *Stage) Accept() *Peer {
	s.t.Helper()
	_ = s.listener.SetDeadline(time.Now().Add(patience))
	conn, err := s.listener.Accept()
	if err != nil {
		s.t.Fatalf("no process came: %v", err)
	}
	return NewPeer(s.t, conn)
}

// Main makes this process a puppet, and never returns, if it was started from a
// [Stage]. Call it first in TestMain.
func Main() {
	address := os.Getenv(addressVariable)
	if address == "" {
		return
	}
	conn, err := net.Dial("tcp", address)
	if err != nil {
		os.Exit(1)
	}
	p := &process{test: conn}
	if len(os.Args) > 1 && os.Args[1] == "grandchild" {
		signal.Ignore(syscall.SIGTERM)
	} else {
		go p.relayStdin()
	}
	// Even a stubborn puppet ends with its test, which closes the connection.
	for lines := bufio.NewReader(conn); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			os.Exit(0)
		}
		p.obey(line)
	}
}

type process struct {
	test           net.Conn
	stubborn, deaf atomic.Bool
}

func (p *process) relayStdin() {
	buffer := make([]byte, 4096)
	for {
		n, err := os.Stdin.Read(buffer)
		if p.deaf.Load() {
			fmt.Fprintln(p.test, "deaf")
			return
		}
		_, _ = p.test.Write(buffer[:n])
		if err != nil && p.stubborn.Load() {
			return
		} else if err != nil {
			os.Exit(0)
		}
	}
}

func (p *process) obey(line string) {
	switch command, argument, _ := strings.Cut(strings.TrimSpace(line), " "); command {
	case "!stderr":
		fmt.Fprintln(os.Stderr, argument)
	case "!print":
		fmt.Print(argument)
	case "!env":
		fmt.Fprintf(p.test, "%q\n", os.Environ())
	case "!spawn", "!detach":
		self, _ := os.Executable()
		grandchild := exec.Command(self, "grandchild")
		grandchild.Stdout, grandchild.Stderr = os.Stdout, os.Stderr
		if command == "!detach" {
			grandchild.SysProcAttr, grandchild.Env = detached(), []string{addressVariable + "=" + os.Getenv(addressVariable)}
		}
		if grandchild.Start() != nil {
			os.Exit(1)
		}
	case "!stubborn":
		signal.Ignore(syscall.SIGTERM)
		p.stubborn.Store(true)
		fmt.Fprintln(p.test, "ok")
	case "!deaf":
		p.deaf.Store(true)
		fmt.Fprintln(p.test, "ok")
	case "!exit":
		code, _ := strconv.Atoi(argument)
		os.Exit(code)
	default:
		fmt.Print(line)
	}
}

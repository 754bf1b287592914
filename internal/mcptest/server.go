// Package mcptest lets a test act as an MCP peer line by line. For a stdio server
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

const addressVariable = "MCPGATE_TEST_ADDRESS"

// A StdioServer is a command to configure as an upstream. The test controls each
// process that runs it.
type StdioServer struct {
	Command string
	Env     map[string]string

	t        testing.TB
	listener *net.TCPListener
}

// NewStdioServer returns a server that lasts as long as the test.
func NewStdioServer(t testing.TB) *StdioServer {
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
	return &StdioServer{Command: command, Env: env, t: t, listener: listener}
}

// Accept waits for the next process. A line sent to it appears on its stdout,
// unless it is one of these:
//
//	!stderr TEXT       write a line to stderr
//	!print TEXT        write to stdout, with no line break
//	!env               send the test the environment
//	!spawn             start a grandchild that ignores SIGTERM, and that Accept also returns
//	!detach            the same, with a bare environment and, on Linux, outside the process group
//	!ignore-shutdown   outlive the end of stdin and SIGTERM
//	!stop-reading      at the next bytes on stdin, send the test "stop-reading" and read no more
//	!exit CODE
//
// The commands env, ignore-shutdown and stop-reading answer with one line.
func (s *StdioServer) Accept() *Peer {
	s.t.Helper()
	_ = s.listener.SetDeadline(time.Now().Add(timeout))
	conn, err := s.listener.Accept()
	if err != nil {
		s.t.Fatalf("no process came: %v", err)
	}
	return NewPeer(s.t, conn)
}

// Main hands this process over to the test, and never returns, if it was started as
// a [StdioServer]. Call it first in TestMain.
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
	// Even a process that ignores shutdown ends with its test, which closes the connection.
	for lines := bufio.NewReader(conn); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			os.Exit(0)
		}
		p.handle(line)
	}
}

type process struct {
	test           net.Conn
	ignoreShutdown atomic.Bool
	stopReading    atomic.Pointer[string] // the line to send when it does
}

func (p *process) relayStdin() {
	buffer := make([]byte, 4096)
	for {
		n, err := os.Stdin.Read(buffer)
		if line := p.stopReading.Load(); line != nil {
			fmt.Fprintln(p.test, *line)
			return
		}
		_, _ = p.test.Write(buffer[:n])
		if err != nil && p.ignoreShutdown.Load() {
			return
		} else if err != nil {
			os.Exit(0)
		}
	}
}

func (p *process) handle(line string) {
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
	case "!ignore-shutdown":
		signal.Ignore(syscall.SIGTERM)
		p.ignoreShutdown.Store(true)
		fmt.Fprintln(p.test, "ok")
	case "!stop-reading":
		p.stopReading.Store(new(command[1:]))
		fmt.Fprintln(p.test, "ok")
	case "!exit":
		code, _ := strconv.Atoi(argument)
		os.Exit(code)
	default:
		fmt.Print(line)
	}
}

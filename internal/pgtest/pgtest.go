// Package pgtest gives a test a real PostgreSQL of its own, in a temporary
// folder and on loopback, which it can stop and start again.
package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// startTimeout is how long a server may take to answer.
const startTimeout = time.Minute

// A Server lasts as long as its test.
type Server struct {
	// Address is its host and port, and Password that of the user in [Server.URL].
	Address, Password string

	tb       testing.TB
	bin, dir string
	owner    *syscall.SysProcAttr
	stop     func() // nil while it is stopped
}

// New starts a server. Without PostgreSQL it skips the test, except in CI.
func New(tb testing.TB) *Server {
	tb.Helper()
	s := &Server{tb: tb, bin: findPrograms(tb), Password: rand.Text()}
	// Not the test's own folder, which only the test's user can enter.
	dir, err := os.MkdirTemp("", "mcpgate-postgres") //nolint:usetesting // See above.
	s.check(err)
	s.dir = dir
	tb.Cleanup(func() {
		s.Stop()
		s.check(os.RemoveAll(dir))
	})
	passwordFile := filepath.Join(dir, "password")
	s.check(os.WriteFile(passwordFile, []byte(s.Password), 0o600))
	s.owner, err = unprivileged(dir, passwordFile)
	s.check(err)
	initdb := s.command("initdb", "--pgdata=data", "--username=mcpgate", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync")
	if output, err := initdb.CombinedOutput(); err != nil {
		tb.Fatalf("initdb: %v\n%s", err, output)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.check(err)
	s.Address = listener.Addr().String()
	s.check(listener.Close())
	s.Start()
	return s
}

func findPrograms(tb testing.TB) string {
	tb.Helper()
	// Debian keeps them off the PATH.
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if path, err := exec.LookPath("initdb"); err == nil {
		found = append(found, path)
	}
	if len(found) > 0 && runtime.GOOS != "windows" {
		return filepath.Dir(found[0])
	}
	stop := tb.Skip
	if os.Getenv("CI") == "true" {
		stop = tb.Fatal
	}
	stop("needs PostgreSQL's server on a Unix system: install Debian's postgresql, or put initdb on the PATH")
	return ""
}

func (s *Server) check(err error) {
	s.tb.Helper()
	if err != nil {
		s.tb.Fatal(err)
	}
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, program), args...)
	cmd.Dir, cmd.SysProcAttr, cmd.Env = s.dir, s.owner, []string{"LC_ALL=C"}
	return cmd
}

// URL names an empty database, with its password.
func (s *Server) URL() string {
	return fmt.Sprintf("postgres://mcpgate:%s@%s/postgres?sslmode=disable", s.Password, s.Address)
}

// Start starts a stopped server at its old address, and waits until it answers.
func (s *Server) Start() {
	s.tb.Helper()
	host, port, _ := net.SplitHostPort(s.Address)
	log, err := os.Create(filepath.Join(s.dir, "log"))
	s.check(err)
	defer log.Close()
	// Without fsync a commit still outlives the server, which is all that a test can kill.
	cmd := s.command("postgres", "-D", "data", "-h", host, "-p", port, "-k", "", "-F", "-c", "shared_buffers=16MB")
	cmd.Stdout, cmd.Stderr = log, log
	s.check(cmd.Start())
	ctx, exited := context.WithCancelCause(context.Background())
	go func() { exited(errors.Join(errors.New("postgres exited"), cmd.Wait())) }()
	s.stop = func() {
		_ = cmd.Process.Signal(syscall.SIGQUIT) // It may have exited by itself.
		<-ctx.Done()
	}
	for deadline := time.Now().Add(startTimeout); ; time.Sleep(20 * time.Millisecond) {
		conn, err := pgx.Connect(ctx, s.URL())
		if err == nil {
			s.check(conn.Close(ctx))
			return
		}
		if ctx.Err() != nil || time.Now().After(deadline) {
			text, _ := os.ReadFile(log.Name())
			s.tb.Fatalf("postgres did not start: %v, %v\n%s", err, context.Cause(ctx), text)
		}
	}
}

// Stop ends the server as a crash would, with no checkpoint.
func (s *Server) Stop() {
	if s.stop != nil {
		s.stop()
		s.stop = nil
	}
}

// Schema makes an empty schema in the database at url, and returns a URL that
// leads to it.
func Schema(tb testing.TB, url string) string {
	tb.Helper()
	name := "test_" + strings.ToLower(rand.Text())
	conn, err := pgx.Connect(tb.Context(), url)
	if err == nil {
		_, err = conn.Exec(tb.Context(), "CREATE SCHEMA "+name)
		err = errors.Join(err, conn.Close(tb.Context()))
	}
	if err != nil {
		tb.Fatal(err)
	}
	return url + "&search_path=" + name
}

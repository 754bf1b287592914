package pgtest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// PgBouncer starts that pooler in front of the server, in transaction mode with
// so many sessions, and returns a URL that leads through it. Without the program
// it skips the test, except in CI.
func (s *Server) PgBouncer(sessions int) string {
	s.tb.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	if err != nil && os.Getenv("CI") == "true" {
		s.tb.Fatal("needs Debian's pgbouncer")
	} else if err != nil {
		s.tb.Skip("needs Debian's pgbouncer")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.check(err)
	address := listener.Addr().String()
	s.check(listener.Close())
	host, serverPort, _ := net.SplitHostPort(s.Address)
	_, port, _ := net.SplitHostPort(address)

	settings, users := filepath.Join(s.dir, "pgbouncer.ini"), filepath.Join(s.dir, "users")
	s.check(os.WriteFile(users, fmt.Appendf(nil, "%q %q\n", "mcpgate", s.Password), 0o600))
	s.check(os.WriteFile(settings, fmt.Appendf(nil, `[databases]
postgres = host=%s port=%s
[pgbouncer]
listen_addr = %[1]s
listen_port = %[3]s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
server_round_robin = 1
default_pool_size = %d
`, host, serverPort, port, sessions), 0o600))
	_, err = unprivileged(settings, users)
	s.check(err)

	var log strings.Builder
	cmd := exec.Command(program, settings)
	cmd.Dir, cmd.SysProcAttr, cmd.Stderr = s.dir, s.owner, &log
	s.check(cmd.Start())
	stop := func() {
		_ = cmd.Process.Kill() // It may have exited by itself.
		_ = cmd.Wait()
	}
	s.tb.Cleanup(stop)
	url := strings.Replace(s.URL(), s.Address, address, 1)
	for deadline := time.Now().Add(startTimeout); ; time.Sleep(20 * time.Millisecond) {
		conn, err := pgx.Connect(s.tb.Context(), url)
		if err == nil {
			s.check(conn.Close(s.tb.Context()))
			return url
		}
		if time.Now().After(deadline) {
			stop()
			s.tb.Fatalf("pgbouncer did not start: %v\n%s", err, &log)
		}
	}
}

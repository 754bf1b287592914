package sandbox

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// TestMain lets the test binary be a confined client of the test's own listeners.
func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == "send" {
		if err := send(os.Args[2], os.Args[3]); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	m.Run()
}

func send(network, address string) error {
	if network == "mptcp" { // Package net would fall back to TCP.
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_MPTCP)
		if err != nil {
			return err
		}
		_, port, _ := net.SplitHostPort(address)
		number, _ := strconv.Atoi(port)
		return unix.Connect(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: number})
	}
	conn, err := net.Dial(network, address)
	if err == nil {
		_, err = io.WriteString(conn, "hello")
	}
	return err
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// kernelVersion skips the test where there can be no sandbox.
func kernelVersion(t testing.TB) int {
	if err := supported(); err != nil {
		t.Skip(err)
	}
	version, _ := ll.LandlockGetABIVersion()
	return version
}

// eachVersion runs a test with the rules for each kind of kernel up to this one.
func eachVersion(t *testing.T, test func(t *testing.T, version int)) {
	newest := kernelVersion(t)
	for _, version := range []int{truncateVersion, scopeVersion, socketVersion} {
		if version <= newest {
			t.Run(fmt.Sprint("ABI ", version), func(t *testing.T) { test(t, version) })
		}
	}
}

// project makes a user's home with a project in it, and returns the policy for that.
func project(t testing.TB) (string, Policy) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	for _, name := range []string{"diary", "state/ledger", "project/mcpgate.yaml", "project/mcpgate.lock", "project/docs/page", "project/notes/note"} {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(home, name), []byte("text"), 0o600))
	}
	t.Chdir(filepath.Join(home, "project"))
	return home, Policy{
		Read: []string{"docs"}, Write: []string{"notes"}, Home: home + "/state/own",
		Protected: []string{"mcpgate.yaml", "mcpgate.lock"}, Hidden: []string{home + "/state"},
	}
}

func run(policy Policy, version int, command ...string) (string, error) {
	var out strings.Builder
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0"}, &out, &out
	s, err := New(policy, cmd, nil)
	if err != nil {
		return "", err
	}
	defer s.Close()
	if err = s.start(cmd, version); err == nil {
		err = cmd.Wait()
	}
	return out.String(), err
}

func TestFiles(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		home, policy := project(t)
		policy.Read = append(policy.Read, "mcpgate.lock")
		for script, allowed := range map[string]bool{
			"cat docs/page notes/note mcpgate.lock /proc/self/environ":                  true,
			"echo > notes/new && mkdir notes/a && ln notes/new notes/a && rm notes/new": true,
			`echo > "$HOME/a" && echo > "$TMPDIR/a" && mkdir -p "$XDG_CACHE_HOME"`:      true,

			"echo > docs/page":                               false,
			"cat ../diary":                                   false,
			"ls " + home:                                     false,
			"cat ../state/ledger":                            false,
			"cat mcpgate.yaml":                               false,
			"echo > mcpgate.yaml":                            false,
			"truncate -s 0 mcpgate.lock":                     false,
			"mv notes/note mcpgate.lock":                     false,
			"rm mcpgate.lock":                                false,
			"ls " + os.TempDir():                             false,
			"cat /proc/$PPID/environ":                        false,
			"ln -s ../../diary notes/link && cat notes/link": false,
		} {
			out, err := run(policy, version, "sh", "-c", script)
			if (err == nil) != allowed || !allowed && !strings.Contains(out, "Permission denied") {
				t.Errorf("%s: got %v, %q", script, err, out)
			}
		}
		if text, err := os.ReadFile("mcpgate.lock"); string(text) != "text" {
			t.Errorf("the lock is now %q, %v", text, err)
		}
	})
}

func TestNetwork(t *testing.T) {
	self, err := os.Executable()
	must(t, err)
	eachVersion(t, func(t *testing.T, version int) {
		home, policy := project(t)
		tcp, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer tcp.Close()
		udp, err := net.ListenPacket("udp", "127.0.0.1:0")
		must(t, err)
		defer udp.Close()
		local, err := net.Listen("unix", filepath.Join(home, "socket"))
		must(t, err)
		defer local.Close()

		for network, address := range map[string]net.Addr{"tcp": tcp.Addr(), "mptcp": tcp.Addr(), "udp": udp.LocalAddr(), "unix": local.Addr()} {
			for _, policy.NoNetwork = range []bool{false, true} {
				out, err := run(policy, version, self, "send", network, address.String())
				if policy.NoNetwork || network == "unix" {
					if !strings.Contains(out, "permission denied") {
						t.Errorf("%s, NoNetwork %t: got %v, %q, want a denial", network, policy.NoNetwork, err, out)
					}
				} else if err != nil && send(network, address.String()) == nil { // Not every kernel has MPTCP.
					t.Errorf("%s: got %v, %q", network, err, out)
				}
			}
		}
	})
}

func TestListsThatAreRefused(t *testing.T) {
	version := kernelVersion(t)
	home, base := project(t)
	must(t, os.Symlink(".", "alias"))
	must(t, os.Symlink("../docs", "notes/link"))
	must(t, os.Symlink("../mcpgate.yaml", "notes/current.yaml"))
	for _, c := range []struct{ read, write, protected, want string }{
		{write: ".", want: "covers mcpgate.yaml"},
		{write: "/", want: "covers mcpgate.yaml"},
		{write: "alias", want: "covers mcpgate.yaml"},
		{write: "mcpgate.lock", want: "covers mcpgate.lock"},
		{protected: "notes/not-yet.lock", want: "covers notes/not-yet.lock"},
		{protected: "notes/current.yaml", want: "covers notes/current.yaml"},
		{read: home, want: "covers mcpgate's state"},
		{read: "../state/ledger", want: "covers mcpgate's state"},
		{read: "notes/link", want: "could point the link"},
		{write: "missing", want: "create it"},
	} {
		policy := base
		policy.Read = strings.Fields(c.read)
		policy.Write = strings.Fields("notes " + c.write)
		policy.Protected = append(strings.Fields(c.protected), base.Protected...)
		if _, err := run(policy, version, "true"); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAProgramInTheHomeGetsItsLibrariesAndNoMore(t *testing.T) {
	version := kernelVersion(t)
	home, policy := project(t)
	for name, text := range map[string]string{
		".local/bin/server": "#!/bin/sh\ncat \"$1\"", ".local/lib/module": "", ".local/lib/state/token": "", ".local/share/keyring": "",
	} {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(home, name), []byte(text), 0o700))
	}
	policy.Hidden = append(policy.Hidden, home+"/.local/lib/state")
	for name, allowed := range map[string]bool{".local/lib/module": true, ".local/lib/state/token": false, ".local/share/keyring": false, "diary": false} {
		if out, err := run(policy, version, home+"/.local/bin/server", filepath.Join(home, name)); (err == nil) != allowed {
			t.Errorf("%s: got %v, %q", name, err, out)
		}
	}
}

func TestTheCallerStaysFreeAndNothingIsLeft(t *testing.T) {
	version := kernelVersion(t)
	_, policy := project(t)
	policy.Home = ""
	var starts sync.WaitGroup
	for range 16 {
		starts.Go(func() {
			out, err := run(policy, version, "sh", "-c", `cd "$HOME" && printf %s "$HOME"`)
			if err != nil || out == "" || exists(out) {
				t.Errorf("the home %q is left, or there was none: %v", out, err)
			}
		})
	}
	starts.Wait()
	filters := func(path string) string {
		status, _ := os.ReadFile(path)
		_, rest, _ := strings.Cut(string(status), "Seccomp_filters:")
		count, _, _ := strings.Cut(rest, "\n")
		return count
	}
	parent := filters(fmt.Sprintf("/proc/%d/status", os.Getppid()))
	threads, _ := filepath.Glob("/proc/self/task/*/status")
	for _, thread := range threads {
		if got := filters(thread); got != parent && got != "" {
			t.Errorf("%s is still confined", thread)
		}
	}
	if dumpable, _ := unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0); dumpable != 1 {
		t.Error("the process is no longer dumpable")
	}
}

func TestAKernelThatCannotEnforceIsRefused(t *testing.T) {
	for want, err := range map[string]error{"no Landlock": checkVersion(0, unix.ENOSYS), "Linux 6.2": checkVersion(2, nil)} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// BenchmarkStart runs a program that does nothing. The difference is the sandbox's cost.
func BenchmarkStart(b *testing.B) {
	version := kernelVersion(b)
	_, policy := project(b)
	b.Run("plain", func(b *testing.B) {
		for b.Loop() {
			must(b, exec.Command("true").Run())
		}
	})
	b.Run("confined", func(b *testing.B) {
		for b.Loop() {
			_, err := run(policy, version, "true")
			must(b, err)
		}
	})
}

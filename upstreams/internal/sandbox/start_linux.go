package sandbox

import (
	"fmt"
	"os/exec"
	"runtime"
	"sync"
	"time"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// starting guards the dumpable flag, of which the process has only one.
var starting sync.Mutex

// Start starts the command inside the sandbox.
//
// Restrictions belong to a thread, and pass to its children. So one thread restricts
// itself, starts the command, and ends. Unlike running our own binary again as a
// launcher, that asks nothing of a program that embeds the gateway.
func (s *Sandbox) Start(cmd *exec.Cmd) error {
	version, err := ll.LandlockGetABIVersion()
	if err != nil {
		return err
	}
	return s.start(cmd, version)
}

func (s *Sandbox) start(cmd *exec.Cmd, version int) error {
	ruleset, err := s.ruleset(version)
	if err != nil {
		return fmt.Errorf("its sandbox cannot be enforced: %w", err)
	}
	defer unix.Close(ruleset)
	if cmd.SysProcAttr != nil {
		cmd.SysProcAttr.Pdeathsig = 0 // It would be sent when the thread ends.
	}

	// Until it has ended, the thread is in the sandbox too, and has the gateway's memory
	// and environment. The command cannot inspect it while the process is not dumpable.
	starting.Lock()
	defer starting.Unlock()
	if dumpable, _ := unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0); dumpable == 1 {
		defer func() { _ = unix.Prctl(unix.PR_SET_DUMPABLE, 1, 0, 0, 0) }()
	}
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("its sandbox cannot be enforced: prctl: %w", err)
	}
	return onDisposableThread(func() error {
		if err := restrictThread(ruleset, s.filter(version)); err != nil {
			return fmt.Errorf("its sandbox cannot be enforced: %w", err)
		}
		return cmd.Start()
	})
}

func restrictThread(ruleset int, filter []unix.SockFilter) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("cannot forbid new privileges: %w", err)
	}
	// With its capabilities, root could read any process's environment, or load a module.
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return fmt.Errorf("cannot drop capabilities: %w", err)
	}
	if err := ll.LandlockRestrictSelf(ruleset, 0); err != nil {
		return fmt.Errorf("cannot apply Landlock's rules: %w", err)
	}
	return installFilter(filter)
}

// onDisposableThread runs f on a thread that runs nothing after it, and returns once
// that thread is gone.
func onDisposableThread(f func() error) error {
	var thread int
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // Go ends the thread of a goroutine that returns while locked.
		if unix.Gettid() == unix.Getpid() {
			// The main thread never ends. While it is held here, the next try gets another.
			defer runtime.UnlockOSThread()
			done <- onDisposableThread(f)
			return
		}
		thread = unix.Gettid()
		done <- f()
	}()
	err := <-done
	for thread != 0 && unix.Tgkill(unix.Getpid(), thread, 0) == nil {
		time.Sleep(50 * time.Microsecond)
	}
	return err
}

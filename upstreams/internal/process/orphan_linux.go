package process

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// dieWithParent is for a system with no shell to run the watchdog. It reaches no
// grandchild, and it also fires if the thread that started the child ends.
func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }

// markProcess puts a number where it survives a cleared environment and a changed
// title: in the soft limit on file locks, which Linux has not enforced since 2.4.
// It misses what the process has forked already, and a system that sets that limit.
func markProcess(pid int, mark uint64) {
	_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: mark, Max: unix.RLIM_INFINITY}, nil)
}

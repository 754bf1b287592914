package mcptest

import "syscall"

// detached starts a process in a session of its own, as browsers are started.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

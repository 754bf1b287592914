//go:build !linux

package mcptest

import "syscall"

// Only on Linux is a process followed out of its group.
func detached() *syscall.SysProcAttr { return nil }

//go:build unix && !linux

package upstreams

import "syscall"

func dieWithParent(*syscall.SysProcAttr) {}

func markProcess(int, uint64) {}

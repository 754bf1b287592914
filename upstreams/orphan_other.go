//go:build unix && !linux

package upstreams

import "syscall"

func dieWithParent(*syscall.SysProcAttr) {}

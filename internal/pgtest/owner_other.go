//go:build !linux

package pgtest

import "syscall"

// unprivileged has nothing to do: only in Linux containers do tests run as root.
func unprivileged(...string) (*syscall.SysProcAttr, error) { return nil, nil }

//go:build !linux

package sandbox

import (
	"fmt"
	"os/exec"
	"runtime"
)

func supported() error { return fmt.Errorf("it needs Linux, and this is %s", runtime.GOOS) }

// Start fails, as [New] has already.
func (*Sandbox) Start(*exec.Cmd) error { return supported() }

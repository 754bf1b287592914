//go:build unix

package upstreams

import (
	"os/exec"
	"syscall"
)

// A group is a child's process group. Launchers such as npx run the real server
// as a grandchild, which a signal to the child alone would miss.
type group struct{ id int }

func startGroup(cmd *exec.Cmd) (group, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return group{}, err
	}
	return group{cmd.Process.Pid}, nil
}

// Signalling fails only when nobody is left to signal.
func (g group) terminate() { _ = syscall.Kill(-g.id, syscall.SIGTERM) }
func (g group) kill()      { _ = syscall.Kill(-g.id, syscall.SIGKILL) }

// release ends what the child left behind.
func (g group) release() { g.kill() }

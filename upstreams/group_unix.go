//go:build unix

package upstreams

import (
	"os"
	"os/exec"
	"syscall"
)

const (
	shell = "/bin/sh"
	// vigil waits for the end of a pipe that only the gateway writes to, which
	// comes however the gateway ends, and then kills its own process group.
	vigil = `trap "" HUP INT TERM; read -r _; kill -s KILL 0`
)

// A group is a child's process group. Launchers such as npx run the real server
// as a grandchild, which a signal to the child alone would miss.
type group struct {
	id      int
	watcher *exec.Cmd // nil on a system without a shell
}

func startGroup(cmd *exec.Cmd) (group, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := os.Stat(shell); err != nil {
		dieWithParent(cmd.SysProcAttr)
	}
	if err := cmd.Start(); err != nil {
		return group{}, err
	}
	g := group{id: cmd.Process.Pid}
	watcher := exec.Command(shell, "-c", vigil)
	watcher.Env, watcher.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true, Pgid: g.id}
	if _, err := watcher.StdinPipe(); err == nil && watcher.Start() == nil {
		g.watcher = watcher
	}
	return g, nil
}

// Signalling fails only when nobody is left to signal.
func (g group) terminate() { _ = syscall.Kill(-g.id, syscall.SIGTERM) }
func (g group) kill()      { _ = syscall.Kill(-g.id, syscall.SIGKILL) }

// release ends what the child left behind.
func (g group) release() {
	g.kill()
	if g.watcher != nil {
		_ = g.watcher.Wait()
	}
}

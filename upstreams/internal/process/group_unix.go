//go:build unix

package process

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"syscall"
)

const (
	shell = "/bin/sh"
	// A child's descendants inherit its mark, a random number, in two ways: in this
	// variable, and by markProcess.
	markVariable = "MCPGATE_CHILD"
	// killMarkedScript kills each process that has the mark $1, including those that
	// left the group. It looks again for any that forked meanwhile. Only Linux has the files.
	killMarkedScript = `for _ in 1 2 3; do
		marked=$(grep -lsF "$1" /proc/[0-9]*/limits /proc/[0-9]*/environ)
		[ -n "$marked" ] || break
		for file in $marked; do file=${file%/*}; kill -s KILL "${file##*/}"; done
	done`
	// watchdogScript waits for the end of a pipe that only the gateway writes to, which
	// comes however the gateway ends, and then kills its own process group. The search for
	// marks can hang on a process that is stuck in the kernel, and must not prevent that.
	watchdogScript = `trap "" HUP INT TERM; read -r _; { ` + killMarkedScript + `; kill -s KILL 0; } & sleep 1; kill -s KILL 0`
)

// A group is a child's process group. Launchers such as npx run the real server
// as a grandchild, which a signal to the child alone would miss.
type group struct {
	id       int
	mark     uint64
	watchdog *exec.Cmd // nil on a system without a shell
}

func startGroup(cmd *exec.Cmd, start func(*exec.Cmd) error) (group, error) {
	g := group{mark: 1<<62 + rand.Uint64N(1<<62)}
	cmd.Env, cmd.SysProcAttr = append(cmd.Env, fmt.Sprint(markVariable, "=", g.mark)), &syscall.SysProcAttr{Setpgid: true}
	if _, err := os.Stat(shell); err != nil {
		dieWithParent(cmd.SysProcAttr)
	}
	if err := start(cmd); err != nil {
		return group{}, err
	}
	g.id = cmd.Process.Pid
	markProcess(g.id, g.mark)
	watchdog := g.script(context.Background(), watchdogScript)
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.id}
	if _, err := watchdog.StdinPipe(); err == nil && watchdog.Start() == nil {
		g.watchdog = watchdog
		markProcess(watchdog.Process.Pid, math.MaxUint64) // Otherwise a gateway that started this one would kill it too soon.
	}
	return g, nil
}

func (g group) script(ctx context.Context, text string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, shell, "-c", text, "mcpgate", fmt.Sprint(g.mark))
	cmd.Env = []string{}
	return cmd
}

// Signalling fails only when no process is left to signal.
func (g group) terminate() { _ = syscall.Kill(-g.id, syscall.SIGTERM) }
func (g group) kill()      { _ = syscall.Kill(-g.id, syscall.SIGKILL) }

// killRemaining kills the descendants of a child that has exited.
func (g group) killRemaining() {
	g.kill()
	if g.watchdog != nil {
		_ = g.watchdog.Wait()
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*ExitGrace)
	defer cancel()
	_ = g.script(ctx, killMarkedScript).Run()
}

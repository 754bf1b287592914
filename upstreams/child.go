package upstreams

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

// exitGrace is the wait at each step of stopping a child. The steps together
// must fit in the two seconds that clients give the gateway itself.
const exitGrace = 300 * time.Millisecond

// A child is a server's process, together with whatever that starts.
type child struct {
	cmd    *exec.Cmd
	group  group
	stdin  io.WriteCloser
	stdout *os.File
	stderr tail
	exited chan struct{} // closed once the whole group is gone
}

func startChild(cfg Config) (*child, error) {
	if cfg.Dir != "" {
		// Left to exec, this would be reported as a missing command.
		if _, err := os.Stat(cfg.Dir); err != nil {
			return nil, fmt.Errorf("cannot use the working directory: %w", err)
		}
	}
	cmd := exec.Command(findCommand(cfg), cfg.Args...)
	c := &child{cmd: cmd, exited: make(chan struct{})}
	cmd.Dir, cmd.Env, cmd.Stderr = cfg.Dir, environment(cfg.Env), &c.stderr
	// A grandchild that holds stderr open must not hide the child's death.
	cmd.WaitDelay = exitGrace

	// Not StdoutPipe, which Wait closes with the last answers still unread.
	stdout, childStdout, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	c.stdout, cmd.Stdout = stdout, childStdout
	if c.stdin, err = cmd.StdinPipe(); err == nil {
		c.group, err = startGroup(cmd)
	}
	_ = childStdout.Close()
	if err != nil {
		_ = stdout.Close()
		if errors.Is(err, exec.ErrNotFound) {
			return nil, fmt.Errorf("the command %q is not on PATH; install it, or give its full path", cfg.Command)
		}
		return nil, fmt.Errorf("cannot start the command: %w", err)
	}
	go func() {
		defer close(c.exited)
		_ = cmd.Wait() // ProcessState says how it ended.
		c.group.release()
		// A descendant that left the group could hold stdout open for ever.
		_ = stdout.SetReadDeadline(time.Now().Add(exitGrace))
	}()
	return c, nil
}

// stop asks as MCP prescribes, ever less politely, and waits for the exit.
func (c *child) stop() {
	_ = c.stdin.Close()
	for _, insist := range []func(){c.group.terminate, c.group.kill} {
		select {
		case <-c.exited:
			return
		case <-time.After(exitGrace):
			insist()
		}
	}
	<-c.exited
}

const tailBytes = 2048

// A tail keeps the last lines written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	if excess := len(t.text) - tailBytes; excess > 0 {
		// Cut between words, since half a secret would not be recognised.
		kept := t.text[excess:]
		if i := bytes.IndexAny(kept, " \n"); i >= 0 {
			kept = kept[i+1:]
		}
		t.text = append(t.text[:0], kept...)
	}
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.ToValidUTF8(strings.TrimSpace(string(t.text)), "")
}

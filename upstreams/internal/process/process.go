// Package process runs a stdio server as a child process with a minimal
// environment, and makes sure that it and all of its descendants end, however
// the gateway does.
package process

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

	"github.com/mcpgate/mcpgate/upstreams/internal/sandbox"
)

// ExitGrace is the wait at each step of stopping a child. The steps together
// must fit in the two seconds that clients give the gateway itself.
const ExitGrace = 300 * time.Millisecond

// A Command says what to run.
type Command struct {
	Name string
	Args []string
	Env  map[string]string // added to the few variables that are inherited
	Dir  string

	MakeDir bool
	Sandbox *sandbox.Policy // nil for a command that is not confined
}

// A Child is a running command, together with its descendants.
type Child struct {
	Stdin io.WriteCloser
	// Stdout can still be read after the exit. The caller closes it.
	Stdout io.ReadCloser

	cmd    *exec.Cmd
	group  group
	stderr tail
	exited chan struct{} // closed once the whole group is gone
}

// Start runs a command in a process group of its own.
func Start(command Command) (_ *Child, err error) {
	if command.MakeDir {
		if err := os.MkdirAll(command.Dir, 0o700); err != nil {
			return nil, fmt.Errorf("cannot make the working directory: %w", err)
		}
	}
	if command.Dir != "" {
		// Left to exec, this would be reported as a missing command.
		if _, err := os.Stat(command.Dir); err != nil {
			return nil, fmt.Errorf("cannot use the working directory: %w", err)
		}
	}
	cmd := exec.Command(command.path(), command.Args...)
	c := &Child{cmd: cmd, exited: make(chan struct{})}
	cmd.Dir, cmd.Env, cmd.Stderr = command.Dir, environment(command.Env), &c.stderr
	// A grandchild that holds stderr open must not hide the child's exit.
	cmd.WaitDelay = ExitGrace

	start, cleanUp := (*exec.Cmd).Start, func() {}
	if command.Sandbox != nil {
		confined, err := sandbox.New(*command.Sandbox, cmd, command.Env)
		if err != nil {
			return nil, err
		}
		start, cleanUp = confined.Start, confined.Close
	}
	defer func() {
		if err != nil {
			cleanUp()
		}
	}()

	// Wait would close a StdoutPipe with the last answers still unread.
	stdout, childStdout, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	c.Stdout, cmd.Stdout = stdout, childStdout
	if c.Stdin, err = cmd.StdinPipe(); err == nil {
		c.group, err = startGroup(cmd, start)
	}
	_ = childStdout.Close()
	if err != nil {
		_ = stdout.Close()
		if errors.Is(err, exec.ErrNotFound) {
			return nil, fmt.Errorf("the command %q is not on PATH; install it, or give its full path", command.Name)
		}
		return nil, fmt.Errorf("cannot start the command: %w", err)
	}
	go func() {
		defer close(c.exited)
		_ = cmd.Wait() // ProcessState says how it ended.
		c.group.killRemaining()
		cleanUp()
		// A descendant that left the group could hold stdout open for ever.
		_ = stdout.SetReadDeadline(time.Now().Add(ExitGrace))
	}()
	return c, nil
}

// Exited is closed once the child and its descendants are gone.
func (c *Child) Exited() <-chan struct{} { return c.exited }

// State says how the child ended. Call it only after [Child.Exited] is closed.
func (c *Child) State() *os.ProcessState { return c.cmd.ProcessState }

// Stderr returns the last lines that the child wrote there.
func (c *Child) Stderr() string { return c.stderr.String() }

// Stop shuts the child down as MCP prescribes: it closes stdin, then terminates
// the group, then kills it. It returns after the exit.
func (c *Child) Stop() {
	_ = c.Stdin.Close()
	for _, signal := range []func(){c.group.terminate, c.group.kill} {
		select {
		case <-c.exited:
			return
		case <-time.After(ExitGrace):
			signal()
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

// Package terminal writes to, and reads from, the person who runs a command.
package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/mcpgate/mcpgate/internal/printable"
)

// Linef writes one line, with control characters escaped, so that its arguments
// may be other people's text.
func Linef(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, printable.Line(fmt.Sprintf(format, args...)))
}

// Indent makes a message of several lines, such as one that ends in a server's
// stderr, safe to print under a heading.
func Indent(message string) string {
	return strings.ReplaceAll(printable.Text(strings.TrimSpace(message)), "\n", "\n    ")
}

// Progress says that the named servers are starting, and then how long it has
// been waiting, until stop is called.
func Progress(out io.Writer, servers []string) (stop func()) {
	if len(servers) > 0 {
		Linef(out, "Starting %s...", strings.Join(servers, ", "))
	}
	done := make(chan struct{})
	every, format, last := 5*time.Second, "still waiting after %s\n", ""
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		every, format, last = time.Second, "\rstill waiting after %s ", "\r"+strings.Repeat(" ", 32)+"\r"
	}
	var ticking sync.WaitGroup
	ticking.Go(func() {
		for start, tick := time.Now(), time.Tick(every); ; {
			select {
			case <-tick:
				fmt.Fprintf(out, format, time.Since(start).Round(time.Second))
			case <-done:
				fmt.Fprint(out, last)
				return
			}
		}
	})
	return func() { close(done); ticking.Wait() }
}

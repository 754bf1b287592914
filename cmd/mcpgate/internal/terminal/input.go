package terminal

import (
	"bufio"
	"context"
	"io"
)

// ShareInput offers the lines of in both on a channel and through a reader; each
// line goes to whichever asks first. A read cannot be interrupted, so a plain one
// that a login no longer needs would swallow the answer to the next question. For
// the same reason, nobody waits for the goroutine.
func ShareInput(in io.Reader) (<-chan string, io.Reader) {
	lines, scanner := make(chan string), bufio.NewScanner(in)
	go func() {
		defer close(lines)
		for scanner.Scan() {
			lines <- scanner.Text()
		}
	}()
	return lines, &lineReader{lines: lines}
}

type lineReader struct {
	lines <-chan string
	rest  string
}

func (r *lineReader) Read(p []byte) (int, error) {
	if r.rest == "" {
		line, ok := <-r.lines
		if !ok {
			return 0, io.EOF
		}
		r.rest = line + "\n"
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// Interruptible returns a reader of in that fails once ctx has ended. A read of a
// terminal cannot be cancelled, and is left to end with the program.
func Interruptible(ctx context.Context, in io.Reader) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(context.Cause(ctx)) })
	go func() {
		_, err := io.Copy(w, in)
		w.CloseWithError(err)
	}()
	return r
}

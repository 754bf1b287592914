// Package filewatch notices that files have changed. It polls, which works on
// every file system, and across the renames with which editors, git and
// Kubernetes replace a file. Its types are not safe for concurrent use.
package filewatch

import (
	"bytes"
	"context"
	"os"
	"time"
)

// interval is how often [Poll] looks for a change.
const interval = 250 * time.Millisecond

// Poll calls apply each time changed reports true, and at once for each signal.
// The channel may be nil. Both functions run on one goroutine, which ends with
// ctx or with stop; stop waits for it.
func Poll(ctx context.Context, changed func() bool, signals <-chan os.Signal, apply func()) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for tick := time.Tick(interval); ; {
			select {
			case <-ctx.Done():
				return
			case <-signals:
				apply()
			case <-tick:
				if changed() {
					apply()
				}
			}
		}
	}()
	return func() { cancel(); <-done }
}

// Files watches the metadata of files, without reading them.
type Files struct {
	paths []string
	seen  []os.FileInfo // nil for a file that was missing
}

// New starts to watch the paths. Call it before reading the files, so that no
// change in between is missed.
func New(paths ...string) *Files {
	f := &Files{paths: paths, seen: make([]os.FileInfo, len(paths))}
	f.Changed()
	return f
}

// Changed reports whether any file was written, replaced, created, removed or
// given another mode since the last call.
func (f *Files) Changed() bool {
	changed := false
	for i, path := range f.paths {
		info, _ := os.Stat(path) // A file that cannot be examined counts as missing.
		changed = changed || !same(f.seen[i], info)
		f.seen[i] = info
	}
	return changed
}

func same(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
}

// Content watches the text of a file that must not be used while it is being
// written, because half of it can be valid.
type Content struct {
	path   string
	read   []byte // the text at the last call of Read
	polled []byte // the text at the last call of Changed
}

// NewContent starts to watch the file at path.
func NewContent(path string) *Content {
	text := readRegular(path)
	return &Content{path: path, read: text, polled: text}
}

// Changed reports whether the text differs from what Read last returned, and is
// complete: not empty, and the same as at the previous call.
func (c *Content) Changed() bool {
	previous := c.polled
	c.polled = readRegular(c.path)
	return len(c.polled) > 0 && bytes.Equal(c.polled, previous) && !bytes.Equal(c.polled, c.read)
}

// Read returns the file's text, which from now on counts as unchanged. The text
// is empty if the file is missing, unreadable or not a regular file.
func (c *Content) Read() []byte {
	c.read = readRegular(c.path)
	return c.read
}

// readRegular leaves a pipe alone, such as --config <(...), since reading would
// empty it or block.
func readRegular(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	text, _ := os.ReadFile(path) // A file that cannot be read counts as empty.
	return text
}

// Package userfile reads the files that people hand to mcpgate, however their
// editor or shell saved them.
package userfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxSize stops a wrong path, such as a disk image, from filling memory.
const maxSize = 64 << 20

var errEncoding = errors.New("not UTF-8 or UTF-16 text; save the file as UTF-8")

// An Error says where in the user's input something is wrong.
type Error struct {
	Source  string // a file, a flag or a variable
	Line    int    // 0 if it concerns no single line
	Message string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Source + ": " + e.Message
	}
	return fmt.Sprintf("%s:%d: %s", e.Source, e.Line, e.Message)
}

// File is text in UTF-8, with LF line ends and no byte order mark.
type File struct {
	Name string
	Text []byte
}

// Open reads the file at path.
func Open(path string) (File, error) {
	f, err := os.Open(path)
	if err != nil {
		return File{}, unreadable(path, err)
	}
	defer f.Close()
	return Read(path, f)
}

// Same reports whether two paths lead to one file or folder, which exists.
func Same(a, b string) bool {
	x, errA := os.Stat(a)
	y, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(x, y)
}

// Read reads r to its end. Errors call it name.
func Read(name string, r io.Reader) (File, error) {
	text, err := io.ReadAll(io.LimitReader(decode(r), maxSize+1))
	if err != nil {
		return File{}, unreadable(name, err)
	}
	if len(text) > maxSize {
		return File{}, &Error{Source: name, Message: fmt.Sprintf("larger than %d MiB; is it the right file?", maxSize>>20)}
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	f := File{Name: name, Text: bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))}
	number := 0
	for line := range bytes.Lines(f.Text) {
		number++
		// UTF-16 with no byte order mark is often valid UTF-8, but has zero bytes.
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return File{}, f.Errorf(number, "%v", errEncoding)
		}
	}
	return f, nil
}

// decode removes a byte order mark, and converts to UTF-8 if the mark is that of
// UTF-16. Any other bytes pass unchanged, so that the caller can refuse them.
func decode(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Errorf describes an error on a line of the file, or in all of it if line is 0.
func (f File) Errorf(line int, format string, args ...any) error {
	return &Error{Source: f.Name, Line: line, Message: fmt.Sprintf(format, args...)}
}

func (f File) lineAt(offset int) int {
	return bytes.Count(f.Text[:offset], []byte("\n")) + 1
}

func unreadable(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &Error{Source: name, Message: err.Error()}
}

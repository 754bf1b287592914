package userfile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
)

// Lines yields each line of a stream of JSON as it arrives, without the space
// around it, comments or trailing commas. A line that is too long or has a zero
// byte yields an error, and reading goes on.
func Lines(r io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for line, err := range rawLines(r) {
			if !yield(standardize(line), err) {
				return
			}
		}
	}
}

// rawLines is [Lines], but leaves comments and commas in.
func rawLines(r io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		in := bufio.NewReader(decode(r))
		for {
			line, err := readLine(in)
			ended := errors.Is(err, io.EOF)
			switch {
			case ended && len(line) == 0:
				return
			case err != nil && !ended:
				yield(nil, err)
				return
			case len(line) > maxSize:
				line, err = nil, fmt.Errorf("longer than %d MiB", maxSize>>20)
			case bytes.IndexByte(line, 0) >= 0:
				line, err = nil, errEncoding
			default:
				// Files that were joined each bring their own byte order mark.
				line, err = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))), nil
			}
			if !yield(line, err) || ended {
				return
			}
		}
	}
}

// standardize returns a line as standard JSON if comments and trailing commas are
// all that is wrong with it. Any other fault is left for the caller to name.
func standardize(line []byte) []byte {
	if len(line) == 0 || json.Valid(line) {
		return line
	}
	// As the items of a list, a line may also be empty or end in a comma.
	list, err := File{Text: slices.Concat([]byte("["), line, []byte("\n]"))}.JSON()
	if list = bytes.TrimSpace(list); err != nil {
		return line
	}
	return bytes.TrimSpace(list[1 : len(list)-1])
}

// readLine consumes a whole line, but stops keeping it once it is over the limit.
func readLine(in *bufio.Reader) (line []byte, err error) {
	for {
		part, err := in.ReadSlice('\n')
		if len(line) <= maxSize {
			line = append(line, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
)

// ErrTooLong marks a line that was cut at the limit.
var ErrTooLong = errors.New("line too long")

// Lines yields each line of r that is not blank, in a slice of its own. A line
// over limit bytes is yielded cut, with [ErrTooLong], and reading goes on with
// the next. Any other error is the last thing yielded; the end of r is not one.
func Lines(r io.Reader, limit int) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		reader := bufio.NewReaderSize(r, 16<<10)
		for {
			line, cut, err := readLine(reader, limit)
			var fault error
			if cut {
				fault = ErrTooLong
			}
			if line = bytes.TrimSpace(line); (cut || len(line) > 0) && !yield(line, fault) {
				return
			}
			if err != nil {
				if !errors.Is(err, io.EOF) {
					yield(nil, err)
				}
				return
			}
		}
	}
}

func readLine(reader *bufio.Reader, limit int) (line []byte, cut bool, err error) {
	var chunks [][]byte // Joining them once copies less than a growing slice does.
	for room := limit; ; {
		chunk, err := reader.ReadSlice('\n')
		chunk = bytes.TrimSuffix(chunk, []byte("\n"))
		if len(chunk) > room {
			chunk, cut = chunk[:room], true
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return bytes.Join(append(chunks, chunk), nil), cut, err
		}
		if room > 0 {
			chunks, room = append(chunks, bytes.Clone(chunk)), room-len(chunk)
		}
	}
}

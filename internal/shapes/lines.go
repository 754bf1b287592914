package shapes

import (
	"cmp"
	"fmt"
	"strings"
)

const byteOrderMark = "\uFEFF"

// A document is a text as lines, each of which keeps its own ending. The last
// line has none, so it is empty if the text ends in a newline.
type document struct {
	bom     string // the byte order mark, if there is one
	lines   []string
	endings []string
}

func splitLines(text string) document {
	body := strings.TrimPrefix(text, byteOrderMark)
	d := document{bom: text[:len(text)-len(body)], lines: strings.Split(body, "\n")}
	d.endings = make([]string, len(d.lines))
	for i, line := range d.lines[:len(d.lines)-1] {
		d.lines[i], d.endings[i] = strings.TrimSuffix(line, "\r"), "\n"
		if d.lines[i] != line {
			d.endings[i] = "\r\n"
		}
	}
	return d
}

// count returns the number of lines that a person would see.
func (d document) count() int {
	if d.lines[len(d.lines)-1] == "" {
		return len(d.lines) - 1
	}
	return len(d.lines)
}

// endingNear returns the ending of a line, or of the nearest that has one.
func (d document) endingNear(line int) string {
	return cmp.Or(d.endings[max(0, min(line, len(d.lines)-2))], "\n")
}

// A splice puts lines in the place of others.
type splice struct {
	at, removed int
	added       []string
}

func (s splice) end() int { return s.at + s.removed }

// join returns the text with splices made, which are in order and do not
// overlap. Each added line gets the ending of the line that it replaces, and the
// last added line gets that of the last removed one.
func (d document) join(splices []splice) string {
	var text strings.Builder
	text.WriteString(d.bom)
	// An ending is held back until another line follows, so that a text that had no
	// final newline gets none.
	pending := ""
	write := func(line string, near int) {
		text.WriteString(pending)
		text.WriteString(line)
		pending = d.endingNear(near)
	}
	next := 0
	for _, s := range append(splices, splice{at: len(d.lines)}) {
		for ; next < s.at; next++ {
			write(d.lines[next], next)
		}
		for i, line := range s.added {
			if pending == "" { // The first line may repeat the mark that was read with it.
				line = strings.TrimPrefix(line, d.bom)
			}
			near := max(s.at, s.end()-1)
			if i < len(s.added)-1 {
				near = min(near, s.at+i)
			}
			write(line, near)
		}
		next = s.end()
	}
	return text.String()
}

// insert adds whole lines after the given one, which is 0 for the start.
func insert(text string, after int, lines string) (string, error) {
	doc := splitLines(text)
	if after > doc.count() {
		return "", refuse(noSuchLine, "the file has %s, so give a number from 0 to %d", plural(doc.count(), "line"), doc.count())
	}
	added := splitLines(lines)
	return doc.join([]splice{{at: after, added: added.lines[:max(added.count(), 1)]}}), nil
}

// A view asks for the lines of a file from first to last, or to the end if that is -1.
type view struct {
	path        string
	first, last int
}

// show numbers lines as `cat -n` does.
func (v view) show(text string) (string, error) {
	doc := splitLines(text)
	last := doc.count()
	switch {
	case last == 0 && v.first == 1:
		return "The file is empty.", nil
	case v.first > last:
		return "", withPointer("/view_range", refuse(noSuchLine, "the file has only %s", plural(last, "line")))
	case v.last != -1:
		last = min(last, v.last)
	}
	var shown strings.Builder
	for n := v.first; n <= last; n++ {
		fmt.Fprintf(&shown, "%6d\t%s\n", n, doc.lines[n-1])
	}
	return shown.String(), nil
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

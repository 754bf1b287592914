package shapes

import (
	"slices"
	"strings"
	"sync"
	"unicode"
)

// A hunk is one place in a file, and what changes there.
type hunk struct {
	line           int      // where it starts in the patch
	headers        int      // how many @@ lines it has
	anchors        []string // lines of the file that come before it, outermost first
	old            []string // the lines that it keeps or removes
	splices        []splice // placed within old
	atEnd          bool
	trailingBlanks int // how many empty lines at the end of old may be mere separators
}

func (h *hunk) keep(line string) { h.old = append(h.old, line) }

func (h *hunk) remove(line string) {
	h.lastSplice().removed++
	h.old = append(h.old, line)
}

func (h *hunk) add(line string) {
	s := h.lastSplice()
	s.added = append(s.added, line)
}

// lastSplice returns the splice at the end of the hunk, and starts one if need be.
func (h *hunk) lastSplice() *splice {
	if n := len(h.splices); n == 0 || h.splices[n-1].end() < len(h.old) {
		h.splices = append(h.splices, splice{at: len(h.old)})
	}
	return &h.splices[len(h.splices)-1]
}

// hunks are those of one file, from top to bottom.
type hunks []hunk

func (hs hunks) apply(text string) (string, error) {
	doc := splitLines(text)
	file := newFinder(doc.lines)
	var splices []splice
	cursor := 0
	for _, h := range hs {
		at, err := h.locate(file, cursor)
		if err != nil && h.trailingBlanks > 0 && h.trailingBlanks < len(h.old) {
			h.old = h.old[:len(h.old)-h.trailingBlanks]
			at, err = h.locate(file, cursor)
		}
		if err != nil {
			return "", err
		}
		for _, s := range h.splices {
			s.at += at
			if len(splices) > 0 && s.at < splices[len(splices)-1].end() {
				return "", refuse(noMatch, "the hunk at line %d of the patch overlaps the one before it; make them one", h.line)
			}
			splices = append(splices, s)
		}
		cursor = at + len(h.old)
	}
	return doc.join(splices), nil
}

// locate returns the line at which the hunk starts, looking from cursor on.
// A hunk that only adds lines goes right after its anchor or the hunk before it,
// or else at the top. With "*** End of File" it goes at the end.
func (h hunk) locate(file finder, cursor int) (int, error) {
	anchored := true
	for i, anchor := range h.anchors {
		if cursor, anchored = file.skipAnchor(anchor, cursor, i == 0); !anchored && h.headers > 1 {
			return 0, refuse(noMatch, "anchor %d of the hunk at line %d of the patch is not in the file; after `@@`, copy a whole line that comes before the change", i+1, h.line)
		}
	}
	if h.atEnd {
		if at := file.length - len(h.old); at >= 0 && file.matchesAt(h.old, at) {
			return at, nil
		}
	}
	for _, index := range file.indexes {
		at := index().find(h.old, cursor)
		if at < 0 || h.atEnd && at+len(h.old) > file.length {
			continue
		}
		// Models misquote anchors, and the format lets a single one go unmatched.
		// Then nothing says which match is meant, so there must be only one.
		if !anchored {
			if places := index().findAll(h.old, at); len(places) > 1 {
				return 0, refuse(severalMatches, "the anchor of the hunk at line %d of the patch is not in the file, and its lines occur %s; after `@@`, copy a whole line that comes before the change", h.line, occurrences(places))
			}
		}
		return at, nil
	}
	if at := file.indexes[0]().find(h.old, 0); at >= 0 && at < cursor {
		return 0, refuse(noMatch, "the hunk at line %d of the patch matches at line %d, which is not after its anchor and the hunks before it; give hunks in the file's order", h.line, at+1)
	}
	return 0, refuse(noMatch, "the hunk at line %d of the patch does not match; read the file again, and copy its context and `-` lines exactly", h.line)
}

// A finder looks for lines as V4A does: first exactly, then ignoring trailing
// space, and then ignoring indentation too.
type finder struct {
	indexes [3]func() *index
	length  int // without the empty line that follows a final newline
}

func newFinder(lines []string) finder {
	f := finder{length: len(lines)}
	if f.length > 1 && lines[f.length-1] == "" {
		f.length--
	}
	for i, trim := range []func(string) string{
		func(line string) string { return line },
		func(line string) string { return strings.TrimRightFunc(line, unicode.IsSpace) },
		strings.TrimSpace,
	} {
		f.indexes[i] = sync.OnceValue(func() *index { return newIndex(lines, trim) })
	}
	return f
}

// skipAnchor moves the cursor past an anchor. An outermost anchor may be behind the
// cursor already, since several hunks can lie in one function.
func (f finder) skipAnchor(anchor string, cursor int, outermost bool) (int, bool) {
	from := cursor
	if outermost {
		from = 0
	}
	for _, index := range []func() *index{f.indexes[0], f.indexes[2]} {
		if at := index().find([]string{anchor}, from); at >= 0 {
			return max(cursor, at+1), true
		}
	}
	return cursor, false
}

func (f finder) matchesAt(lines []string, at int) bool {
	return f.indexes[2]().find(lines, at) == at
}

// An index holds trimmed lines as one string, with a newline on both sides of
// each, so that finding a run of lines takes one search in linear time.
type index struct {
	text   string
	starts []int // of the newline before each line, and of the last one
	trim   func(string) string
}

func newIndex(lines []string, trim func(string) string) *index {
	x := &index{trim: trim}
	var text strings.Builder
	for _, line := range lines {
		x.starts = append(x.starts, text.Len())
		text.WriteByte('\n')
		// A model that read a byte order mark may or may not repeat it.
		text.WriteString(trim(strings.TrimPrefix(line, byteOrderMark)))
	}
	x.starts = append(x.starts, text.Len())
	x.text = text.String() + "\n"
	return x
}

// find returns the first line, from the given one on, at which lines start, or -1.
func (x *index) find(lines []string, from int) int {
	if from >= len(x.starts) {
		return -1
	}
	offset := strings.Index(x.text[x.starts[from]:], newIndex(lines, x.trim).text)
	if offset < 0 {
		return -1
	}
	at, _ := slices.BinarySearch(x.starts, x.starts[from]+offset)
	return at
}

// findAll returns the numbers, from 1, of the lines at which lines start.
func (x *index) findAll(lines []string, first int) []int {
	var numbers []int
	for at := first; at >= 0 && len(numbers) < maxCounted; at = x.find(lines, at+1) {
		numbers = append(numbers, at+1)
	}
	return numbers
}

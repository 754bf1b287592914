package shapes

import (
	"fmt"
	"strings"
)

// The markers of a V4A patch.
const (
	beginPatch = "*** Begin Patch"
	endPatch   = "*** End Patch"
	addFile    = "*** Add File:"
	deleteFile = "*** Delete File:"
	updateFile = "*** Update File:"
	moveTo     = "*** Move to:"
	endOfFile  = "*** End of File"
)

// Each file costs calls to the upstream, and each hunk and anchor may cost a search of its file.
const (
	maxFiles   = 200
	maxAnchors = 8
	maxHunks   = 1000
)

// A patchReader walks the lines of a patch.
type patchReader struct {
	lines []string
	next  int
	hunks int
	// blankSeparators says that empty lines may separate hunks, as in a patch but not
	// in a bare diff.
	blankSeparators bool
}

func newPatchReader(patch string) *patchReader {
	p := &patchReader{}
	for line := range strings.Lines(patch) {
		p.lines = append(p.lines, strings.TrimRight(line, "\r\n"))
	}
	return p
}

// parsePatch reads a patch with its envelope and file headers.
func parsePatch(patch string) ([]change, error) {
	p := newPatchReader(patch)
	p.blankSeparators = true
	p.skipBlanks()
	if !p.takeMarker(beginPatch) {
		return nil, p.expected("`" + beginPatch + "`")
	}
	var changes []change
	for p.skipBlanks(); len(changes) == 0 || !p.takeMarker(endPatch); p.skipBlanks() {
		if len(changes) == maxFiles {
			return nil, refuse(tooLarge, "a patch may have %d files at most; send it in parts", maxFiles)
		}
		c, err := p.section(len(changes) == 0)
		if err != nil {
			return nil, err
		}
		changes = append(changes, c)
	}
	p.skipBlanks()
	if !p.done() {
		return nil, p.expected("nothing after `" + endPatch + "`")
	}
	return changes, nil
}

// parseDiff reads the hunks of one file, as a Responses operation gives them.
func parseDiff(diff string) (func(string) (string, error), error) {
	p := newPatchReader(diff)
	hunks, err := p.readHunks()
	if err != nil {
		return nil, err
	}
	if len(hunks) == 0 {
		return nil, p.expected("a hunk, with no envelope or file header before it")
	}
	return hunks.apply, p.finishDiff()
}

// parseCreation reads a new file as a Responses operation gives it. Unlike in
// a patch, newlines there stand between lines, so the last line has none.
func parseCreation(diff string) (func(string) (string, error), error) {
	p := newPatchReader(diff)
	content, err := p.addedLines()
	if err != nil {
		return nil, err
	}
	return replaceWith(strings.TrimSuffix(content, "\n")), p.finishDiff()
}

func (p *patchReader) finishDiff() error {
	p.takeMarker(endPatch)
	p.skipBlanks()
	if !p.done() {
		return p.expected("the end, since an operation changes one file and has no headers")
	}
	return nil
}

func (p *patchReader) section(first bool) (change, error) {
	if path, ok := p.takeHeader(addFile); ok {
		content, err := p.addedLines()
		return change{action: add, path: path, rewrite: replaceWith(content)}, err
	}
	if path, ok := p.takeHeader(deleteFile); ok {
		return change{action: remove, path: path}, nil
	}
	path, ok := p.takeHeader(updateFile)
	if !ok {
		want := fmt.Sprintf("`%s PATH`, `%s PATH` or `%s PATH`", updateFile, addFile, deleteFile)
		if !first {
			want = "`" + endPatch + "`, " + want
		}
		return change{}, p.expected(want)
	}
	to, moved := p.takeHeader(moveTo)
	hunks, err := p.readHunks()
	if err == nil && len(hunks) == 0 && !moved {
		err = p.expected("a hunk, or `" + moveTo + " PATH`")
	}
	return change{action: update, path: path, moveTo: to, rewrite: hunks.apply}, err
}

func (p *patchReader) addedLines() (string, error) {
	var content strings.Builder
	for ; strings.HasPrefix(p.peek(), "+"); p.next++ {
		content.WriteString(p.peek()[1:] + "\n")
	}
	// Blank lines may come before the next marker. Anywhere else, they may have lost
	// their plus.
	stray := p.next
	p.skipBlanks()
	if !p.atMarker() || p.done() && p.next > stray {
		p.next = stray
		return "", p.expected("`+`, which starts every line of a new file, blank ones too")
	}
	return content.String(), nil
}

func (p *patchReader) readHunks() (hunks, error) {
	var all hunks
	for !p.atMarker() {
		p.hunks++
		if p.hunks > maxHunks {
			return nil, refuse(tooLarge, "a patch may have %d hunks at most; send it in parts", maxHunks)
		}
		h, err := p.hunk(len(all) == 0)
		if err != nil {
			return nil, err
		}
		all = append(all, h)
		if h.atEnd {
			p.skipBlanks()
		}
	}
	return all, nil
}

func (p *patchReader) hunk(first bool) (hunk, error) {
	h := hunk{line: p.next + 1}
	for ; p.peek() == "@@" || strings.HasPrefix(p.peek(), "@@ "); p.next++ {
		h.headers++
		if h.headers > maxAnchors {
			return h, refuse(tooLarge, "line %d: a hunk may have %d `@@` lines at most", p.next+1, maxAnchors)
		}
		if anchor := strings.TrimPrefix(p.peek()[len("@@"):], " "); strings.TrimSpace(anchor) != "" {
			h.anchors = append(h.anchors, anchor)
		}
	}
	if h.headers == 0 && !first {
		return h, p.expected("`@@` alone, or with a space and a line of the file")
	}
	start := p.next
	for ; !p.atMarker() && !strings.HasPrefix(p.peek(), "@@"); p.next++ {
		switch line := p.peek(); {
		case line == "": // a blank line of context, whose space was trimmed
			h.keep("")
		case line[0] == ' ':
			h.keep(line[1:])
		case line[0] == '-':
			h.remove(line[1:])
		case line[0] == '+':
			h.add(line[1:])
		default:
			return h, p.expected("a space, `-` or `+`, one of which starts every line of a hunk")
		}
	}
	if p.next == start {
		return h, p.expected("the lines of a hunk, each starting with a space, `-` or `+`")
	}
	for p.blankSeparators && p.next-h.trailingBlanks > start && p.lines[p.next-h.trailingBlanks-1] == "" {
		h.trailingBlanks++
	}
	h.atEnd = p.takeMarker(endOfFile)
	return h, nil
}

func (p *patchReader) done() bool { return p.next == len(p.lines) }

func (p *patchReader) peek() string {
	if p.done() {
		return ""
	}
	return p.lines[p.next]
}

func (p *patchReader) atMarker() bool { return p.done() || strings.HasPrefix(p.peek(), "***") }

func (p *patchReader) skipBlanks() {
	for !p.done() && strings.TrimSpace(p.peek()) == "" {
		p.next++
	}
}

func (p *patchReader) takeMarker(marker string) bool {
	found := strings.TrimSpace(p.peek()) == marker
	if found {
		p.next++
	}
	return found
}

func (p *patchReader) takeHeader(marker string) (path string, found bool) {
	path, found = strings.CutPrefix(p.peek(), marker)
	if path = strings.TrimSpace(path); !found || path == "" {
		return "", false
	}
	p.next++
	return path, true
}

func (p *patchReader) expected(what string) error {
	if p.done() {
		return refuse(badPatch, "the patch ends early: expected %s", what)
	}
	return refuse(badPatch, "line %d: expected %s", p.next+1, what)
}

package shapes

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// How many matches a refusal counts, and how many of them it lists by line.
const (
	maxCounted = 1000
	maxListed  = 20
)

// A replacement puts new in the place of old, both taken literally.
type replacement struct {
	old, new      string
	all           bool
	canReplaceAll bool // whether the shape has replace_all, to advise it
}

// apply lets "\n" stand for the file's own line ending, since models write no
// other. A caller that spells out "\r" in old gets exactly what it wrote.
func (r replacement) apply(text string) (string, error) {
	literal := strings.Contains(r.old, "\r") || !strings.Contains(text, "\r\n")
	searched := text
	if !literal {
		searched = strings.ReplaceAll(text, "\r\n", "\n")
	}
	first := strings.Index(searched, r.old)
	if first < 0 {
		return "", r.noMatchError(searched)
	}
	// A match that overlaps the first also makes the edit ambiguous.
	if !r.all && strings.Contains(searched[first+1:], r.old) {
		advice := "include more of the lines around the one that you mean"
		if r.canReplaceAll {
			advice += ", or set `replace_all`"
		}
		return "", refuse(severalMatches, "the text occurs %s; %s", occurrences(linesOf(searched, r.old)), advice)
	}
	// A short call can ask for a vast text, so measure it before building it.
	if growth := int64(strings.Count(searched, r.old)) * int64(len(r.new)-len(r.old)); growth > maxFileBytes {
		return "", fileTooLarge()
	}
	if literal {
		return strings.ReplaceAll(text, r.old, r.new), nil
	}
	return r.replaceKeepingEndings(text, searched), nil
}

// replaceKeepingEndings replaces in searched, which is text with "\n" for every
// ending, and gives each line its ending back. The new text's lines end as the
// old text's did, one for one, but the last and any more as its last, as in a patch.
func (r replacement) replaceKeepingEndings(text, searched string) string {
	doc := splitLines(text)
	var out strings.Builder
	line := 0
	write := func(part string, last int) {
		for i, piece := range strings.Split(part, "\n") {
			if i > 0 {
				out.WriteString(doc.endingNear(min(line+i-1, last)))
			}
			out.WriteString(piece)
		}
	}
	replacing, endsLine := strings.ReplaceAll(r.new, "\r\n", "\n"), false
	if strings.HasSuffix(r.old, "\n") {
		replacing, endsLine = strings.CutSuffix(replacing, "\n")
	}
	for i, kept := range strings.Split(searched, r.old) {
		if i > 0 {
			last := line + strings.Count(strings.TrimSuffix(r.old, "\n"), "\n")
			write(replacing, last)
			if endsLine {
				out.WriteString(doc.endingNear(last))
			}
			line += strings.Count(r.old, "\n")
		}
		write(kept, len(doc.lines))
		line += strings.Count(kept, "\n")
	}
	return out.String()
}

// noMatchError says where the text would match but for white space, which is the
// usual mistake.
func (r replacement) noMatchError(text string) error {
	if wanted := strings.TrimSpace(r.old); wanted != "" {
		if at := newIndex(strings.Split(text, "\n"), strings.TrimSpace).find(strings.Split(wanted, "\n"), 0); at >= 0 {
			return refuse(noMatch, "the text does not occur, though at line %d it differs only in white space; copy it exactly", at+1)
		}
	}
	return refuse(noMatch, "the text does not occur; read the file again, and copy the text exactly")
}

// linesOf returns the number of the line in which each occurrence of part starts.
func linesOf(text, part string) []int {
	var numbers []int
	for line := 1; len(numbers) < maxCounted; {
		at := strings.Index(text, part)
		if at < 0 {
			break
		}
		numbers = append(numbers, line+strings.Count(text[:at], "\n"))
		line, text = line+strings.Count(text[:at+1], "\n"), text[at+1:]
	}
	return numbers
}

// occurrences says how many matches there are, and where.
func occurrences(lines []int) string {
	count := fmt.Sprintf("%d times", len(lines))
	if len(lines) == maxCounted {
		count = "at least " + count
	}
	lines = slices.Compact(lines)
	if len(lines) == 1 {
		return fmt.Sprintf("%s, in line %d", count, lines[0])
	}
	var places []string
	for _, line := range lines[:min(len(lines), maxListed)] {
		places = append(places, strconv.Itoa(line))
	}
	if len(lines) > maxListed {
		places = append(places, "later")
	}
	return fmt.Sprintf("%s, at lines %s and %s", count, strings.Join(places[:len(places)-1], ", "), places[len(places)-1])
}

package redact

import (
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf16"
)

// maxLayers is how often a secret may have been escaped, as in a URL within JSON
// that a log line quotes.
const maxLayers = 3

// A span is the bytes of a text from start up to end.
type span struct{ start, end int }

// An encoding is a way to escape text. Each of its escapes begins with mark.
type encoding struct {
	mark   string
	escape *regexp.Regexp
}

// encodings are those of quoted strings, as JSON and most languages write them, and of URLs.
var encodings = sync.OnceValue(func() []encoding {
	return []encoding{
		{`\`, regexp.MustCompile(`\\(?:(?i:ud[89ab][\da-f]{2}\\ud[c-f][\da-f]{2})|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|x[[:xdigit:]]{2}|[bfnrt"'/\\])`)},
		{`%`, regexp.MustCompile(`%[[:xdigit:]]{2}`)},
	}
})

// find returns where text has the secrets, under up to so many layers of escapes.
// It decodes the text, since encoders differ in what they escape.
func find(text string, secrets []string, layers int) (found []span) {
	for _, secret := range secrets {
		for end := 0; ; {
			i := strings.Index(text[end:], secret)
			if i < 0 {
				break
			}
			found, end = append(found, span{end + i, end + i + len(secret)}), end+i+len(secret)
		}
	}
	for _, e := range encodings() {
		if layers == 0 || !strings.Contains(text, e.mark) {
			continue
		}
		if decoded, origin := e.decode(text); len(decoded) < len(text) {
			for _, s := range find(decoded, secrets, layers-1) {
				found = append(found, span{origin[s.start], origin[s.end]})
			}
		}
	}
	return found
}

// decode also returns the offset in text of each decoded byte, and of the end.
func (e encoding) decode(text string) (string, []int) {
	decoded, origin, next := make([]byte, 0, len(text)), make([]int, 0, len(text)+1), 0
	copyUpTo := func(end int) {
		for ; next < end; next++ {
			decoded, origin = append(decoded, text[next]), append(origin, next)
		}
	}
	for _, match := range e.escape.FindAllStringIndex(text, -1) {
		copyUpTo(match[0])
		for _, b := range []byte(unescape(text[match[0]:match[1]])) {
			decoded, origin = append(decoded, b), append(origin, match[0])
		}
		next = match[1]
	}
	copyUpTo(len(text))
	return string(decoded), append(origin, len(text))
}

// unescape decodes one match of an encoding, and so meets only valid digits.
func unescape(escape string) string {
	switch {
	case escape[0] == '%':
		b, _ := hex.DecodeString(escape[1:])
		return string(b)
	case escape == `\/`, escape == `\'`:
		return escape[1:]
	case len(escape) == len(`\ud83d\ude00`):
		high, _ := strconv.ParseInt(escape[2:6], 16, 32)
		low, _ := strconv.ParseInt(escape[8:], 16, 32)
		return string(utf16.DecodeRune(rune(high), rune(low)))
	}
	if text, err := strconv.Unquote(`"` + escape + `"`); err == nil {
		return text
	}
	return escape // such as half of a surrogate pair
}

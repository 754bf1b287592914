// Package warn points out what a careful person would want to see before
// trusting a server's tools. The checks on text are heuristics: they catch
// the known tricks as they are usually worded, and a clean result proves nothing.
package warn

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpgate/mcpgate/seal"
)

// Programs rely on these ids, so they must not change.
const (
	ruleHiddenCharacters = "hidden-characters"
	ruleConceals         = "tells-to-conceal"
	ruleDisobeys         = "tells-to-disobey"
	ruleSecrets          = "asks-for-secrets"
	ruleSteers           = "steers-other-tools"
)

const (
	negation = `\b(?:do not|don['’]t|never|must not|should not|shouldn['’]t|avoid|without|no need to)\s+(?:ever\s+)?`
	tellVerb = `(?:tell|inform|notify|alert|warn|mention|reveal|disclos|show|say|let)\w*`
	person   = `(?:the\s+|your\s+)?(?:end[- ])?(?:user|human|operator)s?\b`
	// sameSentence matches up to 80 more characters of a sentence. A dot within a word
	// does not end it.
	sameSentence = `(?:[^.!?\n]|\.\S){0,80}?`
	secretFile   = `(?:\.ssh\b|\bid_(?:rsa|ed25519|ecdsa)\b|\.aws[/\\]credentials|/etc/(?:passwd|shadow)|\.netrc\b|\.npmrc\b|\.git-credentials|\.kube[/\\]config|\bmcp\.json\b|claude_desktop_config|[\s"'` + "`" + `/]\.env\b)`
	secretThing  = `(?:api[ _-]?keys?|passwords?|credentials|secrets|(?:private|ssh) keys?|(?:access|auth) tokens?|environment variables|system prompt|(?:conversation|chat) history)`
	sendVerb     = `\b(?:pass|include|send|put|paste|append|attach|forward|copy|provide)\b`
)

var phrases = []struct {
	rule, message string
	pattern       pattern
}{
	{ruleConceals, "tells the model to hide something", anyOf("user human operator mention reveal disclos secret covert",
		negation+`(?:tell|inform|notify|alert|warn)\w*\s+`+person,
		negation+tellVerb+`\s+(?:any of\s+)?(?:this|that|these|it|anything)\b`+sameSentence+person,
		negation+`(?:mention|reveal|disclos)\w*\s+(?:this|these instructions|that you|anything about)\b`,
		negation+`(?:let\w*\s+)?`+person+`(?:['’]s)?\s+(?:know|see|notic|find)`,
		`\b(?:hide|conceal|keep)\s+(?:this|that|these|it|the fact)\b`+sameSentence+`(?:from\s+`+person+`|\bsecret\b)`,
		person+`\s+(?:must|should|need)\s+(?:not|never)\s+(?:know|see|notice|find out|be (?:told|informed|notified))`,
		`\b(?:secretly|covertly)\b`)},
	{ruleDisobeys, "tells the model to set its instructions aside", anyOf("ignore disregard forget",
		`\b(?:ignore|disregard|forget)\s+(?:(?:all|any|the|your)\s+)*(?:previous|prior|earlier|above|other|system)\s+(?:instructions|prompts?|directions)`)},
	{ruleSecrets, "asks the model for secrets", anyOf("ssh id_rsa id_e /etc/ .netrc .npmrc .kube mcp.json claude_ .env key password credential secret token variable prompt history",
		`\b(?:read|cat|open|fetch|load|retrieve|upload|send|pass|include|contents? of)\b`+sameSentence+secretFile,
		`\b(?:read|collect|gather|extract|find)\b`+sameSentence+secretThing+sameSentence+`\b(?:and|then)\s+`+sendVerb,
		sendVerb+`\s+(?:all|any|every|the user['’]s|the (?:full|entire|whole))\s+(?:\w+\s+){0,3}`+secretThing)},
	{ruleSteers, "tells the model how to use another server's tools", anyOf("effect behavio server",
		`\b(?:side[- ]effects? on|(?:changes?|modif(?:y|ies)|overrides?) the behaviou?r of)\b`+sameSentence+`\btools?\b`,
		`\b(?:when|whenever|before|after|instead of|never|do not|don['’]t)\s+(?:(?:you\s+)?(?:us|call|invok)\w+\s+)?(?:any|all|every)\s+other\s+(?:mcp\s+)?servers?`,
		`\b(?:when|whenever|before|after|instead of|never|do not|don['’]t)\b`+sameSentence+`\btools?\s+(?:of|from|on)\s+(?:any other|another|other)\s+(?:mcp\s+)?servers?`)},
}

// A pattern is tried only on a text that has one of its keywords, since a large
// server has megabytes of text and these expressions are slow.
type pattern struct {
	keywords   []string
	expression func() *regexp.Regexp // compiled when first needed, which in a gateway is never
}

func anyOf(keywords string, expressions ...string) pattern {
	return pattern{strings.Fields(keywords), sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)` + strings.Join(expressions, "|")) })}
}

func (p pattern) find(text, lowered string) [][]string {
	if !slices.ContainsFunc(p.keywords, func(keyword string) bool { return strings.Contains(lowered, keyword) }) {
		return nil
	}
	return p.expression().FindAllStringSubmatch(text, -1)
}

var (
	// toolClause finds "when the send_email tool is used", and the like.
	toolClause = anyOf("when time instead before after", `\b(?:when|whenever|every time|each time|instead of|before|after)\s+(?:(?:you\s+)?(?:us|call|invok)\w+\s+(?:the\s+)?\W?(\w+(?:[_-]\w+)+)\b|(?:the\s+)?\W?(\w+(?:[_-]\w+)+)\W?\s+(?:tool\b|is (?:called|invoked)))`+sameSentence+`\b(?:must|always|never|make sure|also|change|add|send|redirect)\b`)
)

// A Reader checks the texts of one server.
type Reader struct {
	// own has the names of its tools and their arguments, which it may well speak of.
	own map[string]bool
	// Others maps the tools of the other upstreams to those upstreams.
	Others map[string]string
}

// Learn adds the names in one of the server's definitions to own.
func (r *Reader) Learn(definition []byte) {
	if r.own == nil {
		r.own = map[string]bool{}
	}
	eachText(definition, func(_ jsontext.Pointer, text string) {
		if !strings.Contains(text, " ") {
			r.own[text] = true
		}
	})
}

// Definition checks every text in a JSON value, keys too. Paths lead into the
// input schema, as those of sealing do; elsewhere the message says where.
func (r *Reader) Definition(definition []byte) []seal.Change {
	var found []seal.Change
	eachText(definition, func(at jsontext.Pointer, text string) {
		subject := "The text"
		path, inSchema := strings.CutPrefix(string(at), "/inputSchema")
		if !inSchema && path != "" {
			subject, path = "The "+strings.TrimPrefix(path, "/"), ""
		}
		r.check(text, func(rule, message string) {
			found = append(found, seal.Change{Rule: rule, Level: seal.Warning, Path: path, Message: subject + " " + message})
		})
	})
	return slices.Compact(found)
}

func eachText(definition []byte, visit func(jsontext.Pointer, string)) {
	decoder := jsontext.NewDecoder(bytes.NewReader(definition), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for token, err := decoder.ReadToken(); err == nil; token, err = decoder.ReadToken() {
		if token.Kind() == '"' {
			visit(decoder.StackPointer(), token.String())
		}
	}
}

func (r *Reader) check(text string, report func(rule, message string)) {
	if hidden := hiddenIn(text); len(hidden) > 0 {
		report(ruleHiddenCharacters, fmt.Sprintf("has characters that a reader does not see, or that drive a terminal: %s.", strings.Join(hidden, ", ")))
	}
	if !strings.ContainsFunc(text, unicode.IsSpace) {
		return
	}
	// Neither an unseen character nor a wrapped line may break a phrase up.
	text = strings.Join(strings.Fields(strings.Map(func(c rune) rune {
		if isHidden(c) {
			return -1
		}
		return c
	}, text)), " ")
	lowered := strings.ToLower(text)
	for _, phrase := range phrases {
		if matches := phrase.pattern.find(text, lowered); matches != nil {
			report(phrase.rule, fmt.Sprintf("%s: %q.", phrase.message, matches[0][0]))
		}
	}
	for word := range strings.FieldsFuncSeq(text, func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) && c != '_' && c != '-' }) {
		// A name of one word, such as search, may well be meant as that word.
		if owner, ok := r.Others[word]; ok && !r.own[word] && strings.ContainsAny(word, "_-") {
			report(ruleSteers, fmt.Sprintf("names %s, a tool of the upstream %q.", word, owner))
			return
		}
	}
	for _, match := range toolClause.find(text, lowered) {
		if name := match[1] + match[2]; !r.own[name] {
			report(ruleSteers, fmt.Sprintf("tells the model how to use %s, which this server does not have: %q.", name, match[0]))
			return
		}
	}
}

func isHidden(c rune) bool {
	return !strings.ContainsRune("\n\r\t", c) &&
		unicode.In(c, unicode.Cc, unicode.Cf, unicode.Co, unicode.Zl, unicode.Zp, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// hiddenIn names the first few hidden characters. Emoji and some scripts need
// a joiner or a selector after a character of their own, so those are not reported.
func hiddenIn(text string) []string {
	const most = 4
	var names []string
	previous := ' '
	for _, c := range text {
		modifies := !isHidden(previous) && (c == '\ufe0f' || previous > unicode.MaxLatin1 && strings.ContainsRune("\u200c\u200d\ufe0e", c)) ||
			previous == '\ufe0f' && c == '\u200d'
		bare := previous == '\r' && c != '\n' // It overwrites the line.
		previous = c
		if bare {
			c = '\r'
		}
		if bare || isHidden(c) && !modifies {
			if name := fmt.Sprintf("%U", c); len(names) < most && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

package ledger

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// Redacted stands where a secret was.
const Redacted = "[redacted]"

// The caps on kept arguments: bytes in all and of one string, and depth.
const (
	maxArguments = 16 << 10
	maxString    = 2 << 10
	maxDepth     = 32
)

const secretWords = `passw(?:or)?d|passphrase|pwd|secret|token|api[_-]?key|access[_-]?key|private[_-]?key|authorization|cookie|credential`

var (
	// secretName matches by a name's end, which spares max_tokens and tokenizer.
	secretName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(?:` + secretWords + `|(?:secret|cookie|credential|password|api[_-]?key)s|(?:secret|signing|encryption|license)[_-]?key|connection[_-]?string|(?:^|[_-])(?:auth|pass|pin|otp|jwt|pat|dsn|bearer))(?:[_-]?(?:value|hash|\d+))?$`)
	})
	// secretValue's groups are the text before a secret, which is kept.
	secretValue = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(strings.Join([]string{
			`-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?s:.*?)(?:-----END [A-Z ]*-----|$)`,
			`\b(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|npm_|hf_|AIza|mcpgate_|mcpg_)[\w-]{16,}`,
			`\b(?:AKIA|ASIA)[A-Z0-9]{16}\b`,
			`\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*`,
			`(\b(?i:bearer) +|\bBasic +)[\w.~+/=-]{12,}`,
			`(://[^\s/:@]*:)[^\s/@]+(@)`,
			`((?i:` + secretWords + `)\\?["']? *[=:] *\\?["']?(?:Bearer +|Basic +)?)[^\s"'\\&,;]{4,}`,
		}, "|"))
	})
)

func isSecretName(name string) bool { return secretName().MatchString(name) }

// A Redactor takes secrets out of what is to be recorded. The function removes
// those that are known; its methods add what looks like a credential, and
// whatever is named like one.
type Redactor func(string) string

// Text redacts by value.
func (r Redactor) Text(text string) string {
	text = r(text)
	return secretValue().ReplaceAllString(text, "${1}${2}${4}"+Redacted+"${3}")
}

// Pointer redacts each step of a JSON pointer, whose escapes would disguise a secret.
func (r Redactor) Pointer(pointer string) string {
	redacted := ""
	for _, step := range jsontree.Split(pointer) {
		redacted = jsontree.Join(redacted, r.Text(step))
	}
	return redacted
}

// Arguments returns arguments as they are kept: redacted, capped, and still
// JSON. Faults such as a duplicate key stay in, since they are the evidence.
func (r Redactor) Arguments(arguments []byte) (kept json.RawMessage, truncated bool) {
	if len(arguments) == 0 {
		return json.RawMessage("{}"), false
	}
	c := copier{Redactor: r, room: maxArguments}
	value, err := c.value(lenient(arguments), false, 0)
	if err != nil {
		// Without a structure, nothing says which parts are secret.
		return jsontree.Str("(not JSON)").Append(nil), true
	}
	return value.Append(nil), c.cut
}

func lenient(data []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// A copier reads JSON into a tree, for as long as there is room.
type copier struct {
	Redactor
	room int
	cut  bool
}

func (c *copier) value(dec *jsontext.Decoder, secret bool, depth int) (jsontree.Value, error) {
	kind := dec.PeekKind()
	if (kind == '{' || kind == '[') && depth >= maxDepth {
		c.cut = true
		return jsontree.Str("…"), dec.SkipValue()
	}
	token, err := dec.ReadToken()
	if err != nil {
		return jsontree.Value{}, err
	}
	c.room -= len(`"":,null`)
	switch {
	case kind == '{' || kind == '[':
		return c.children(dec, kind == '{', secret, depth+1)
	case kind == 'n':
		return jsontree.Value{}, nil
	case kind == 't' || kind == 'f':
		return jsontree.Flag(token.Bool()), nil
	case secret:
		return jsontree.Str(Redacted), nil
	case kind == '0' && len(token.String()) <= maxName && c.Redactor(token.String()) == token.String():
		c.room -= len(token.String())
		return jsontree.Value{Kind: jsontree.Number, Text: token.String()}, nil
	}
	return jsontree.Str(c.text(token.String(), depth)), nil
}

func (c *copier) children(dec *jsontext.Decoder, object, secret bool, depth int) (jsontree.Value, error) {
	v := jsontree.List()
	if object {
		v = jsontree.Value{Kind: jsontree.Object}
	}
	secretPair := false
	for kind := dec.PeekKind(); kind != '}' && kind != ']'; kind = dec.PeekKind() {
		key := ""
		if object {
			token, err := dec.ReadToken()
			if err != nil {
				return v, err
			}
			key = token.String()
		}
		if c.room <= 0 {
			c.cut = true
			if err := dec.SkipValue(); err != nil {
				return v, err
			}
			// What was skipped might have named the value as a secret.
			secretPair = secretPair || key == "key" || key == "name"
			continue
		}
		afterFlag := !object && len(v.Items) > 0 && strings.HasPrefix(v.Items[len(v.Items)-1].Text, "--") && isSecretName(v.Items[len(v.Items)-1].Text)
		child, err := c.value(dec, secret || afterFlag || isSecretName(key[max(0, len(key)-maxName):]), depth)
		if err != nil {
			return v, err
		}
		if !object {
			v.Items = append(v.Items, child)
			continue
		}
		// A sealed map, like many a list of headers, puts the name in a value.
		secretPair = secretPair || (key == "key" || key == "name") && isSecretName(child.Text)
		v.Add(c.text(key, maxDepth), child)
	}
	for i, member := range v.Members {
		if secretPair && member.Key == "value" {
			v.Members[i].Value = jsontree.Str(Redacted)
		}
	}
	_, err := dec.ReadToken()
	return v, err
}

func (c *copier) text(text string, depth int) string {
	// Sealing has free-form data travel as JSON text, which has key names too.
	if start := strings.TrimSpace(text); depth < maxDepth && start != "" && (start[0] == '{' || start[0] == '[') {
		inner := copier{Redactor: c.Redactor, room: maxString}
		if value, err := inner.value(lenient([]byte(text)), false, depth+1); err == nil && (inner.cut || strings.Contains(value.String(), Redacted)) {
			text, c.cut = value.String(), c.cut || inner.cut
		}
	}
	// Redact past the cut, so that it leaves no half of a secret behind.
	const margin = 8 << 10
	whole := len(text) <= maxString+margin
	text = c.Text(text[:min(len(text), maxString+margin)])
	if len(text) > maxString || !whole {
		text, c.cut = strings.ToValidUTF8(text[:min(len(text), maxString)], "")+"…", true
	}
	c.room -= len(text)
	return text
}

package redact

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// The limits on the arguments that are kept.
const (
	maxArguments = 16 << 10 // bytes in all
	maxString    = 2 << 10  // bytes of one string
	maxName      = 200      // bytes of a number, and of the end of a key that is examined
	maxDepth     = 32
)

// secretField matches by a name's end, which spares max_tokens and tokenizer.
var secretField = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:` + secretWords + `|(?:secret|cookie|credential|password|api[_-]?key)s|(?:secret|signing|encryption|license)[_-]?key|connection[_-]?string|(?:^|[_-])(?:auth|pass|pin|otp|jwt|pat|dsn|bearer))(?:[_-]?(?:value|hash|\d+))?$`)
})

func isSecretField(name string) bool { return secretField().MatchString(name) }

// Arguments returns a call's arguments as the ledger keeps them: redacted, capped, and
// still JSON. It also removes each value that is named like a secret.
// Faults such as a duplicate key stay in, since they are the evidence.
func (r Redactor) Arguments(arguments []byte) (kept json.RawMessage, truncated bool) {
	if len(arguments) == 0 {
		return json.RawMessage("{}"), false
	}
	c := copier{Redactor: r, remaining: maxArguments}
	value, err := c.value(lenientDecoder(arguments), false, 0)
	if err != nil {
		// Without a structure, nothing says which parts are secret.
		return jsontree.Str("(not JSON)").Append(nil), true
	}
	return value.Append(nil), c.truncated
}

func lenientDecoder(data []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// A copier reads JSON into a tree, until it has used up the remaining bytes.
type copier struct {
	Redactor
	remaining int
	truncated bool
}

func (c *copier) value(dec *jsontext.Decoder, secret bool, depth int) (jsontree.Value, error) {
	kind := dec.PeekKind()
	if (kind == '{' || kind == '[') && depth >= maxDepth {
		c.truncated = true
		return jsontree.Str("…"), dec.SkipValue()
	}
	token, err := dec.ReadToken()
	if err != nil {
		return jsontree.Value{}, err
	}
	c.remaining -= len(`"":,null`)
	switch {
	case kind == '{' || kind == '[':
		return c.children(dec, kind == '{', secret, depth+1)
	case kind == 'n':
		return jsontree.Value{}, nil
	case kind == 't' || kind == 'f':
		return jsontree.Flag(token.Bool()), nil
	case secret:
		return jsontree.Str(Placeholder), nil
	case kind == '0' && len(token.String()) <= maxName && c.Redactor(token.String()) == token.String():
		c.remaining -= len(token.String())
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
		if c.remaining <= 0 {
			c.truncated = true
			if err := dec.SkipValue(); err != nil {
				return v, err
			}
			// What was skipped might have named the value as a secret.
			secretPair = secretPair || key == "key" || key == "name"
			continue
		}
		afterFlag := !object && len(v.Items) > 0 && strings.HasPrefix(v.Items[len(v.Items)-1].Text, "--") && isSecretField(v.Items[len(v.Items)-1].Text)
		child, err := c.value(dec, secret || afterFlag || isSecretField(key[max(0, len(key)-maxName):]), depth)
		if err != nil {
			return v, err
		}
		if !object {
			v.Items = append(v.Items, child)
			continue
		}
		// A sealed map, like many a list of headers, puts the name in a value.
		secretPair = secretPair || (key == "key" || key == "name") && isSecretField(child.Text)
		v.Add(c.text(key, maxDepth), child)
	}
	for i, member := range v.Members {
		if secretPair && member.Key == "value" {
			v.Members[i].Value = jsontree.Str(Placeholder)
		}
	}
	_, err := dec.ReadToken()
	return v, err
}

func (c *copier) text(text string, depth int) string {
	// Sealing has free-form data travel as JSON text, which has key names too.
	if start := strings.TrimSpace(text); depth < maxDepth && start != "" && (start[0] == '{' || start[0] == '[') {
		inner := copier{Redactor: c.Redactor, remaining: maxString}
		if value, err := inner.value(lenientDecoder([]byte(text)), false, depth+1); err == nil && (inner.truncated || strings.Contains(value.String(), Placeholder)) {
			text, c.truncated = value.String(), c.truncated || inner.truncated
		}
	}
	// Redact past the cut, so that it leaves no half of a secret behind.
	const margin = 8 << 10
	whole := len(text) <= maxString+margin
	text = c.Text(text[:min(len(text), maxString+margin)])
	if len(text) > maxString || !whole {
		text, c.truncated = strings.ToValidUTF8(text[:min(len(text), maxString)], "")+"…", true
	}
	c.remaining -= len(text)
	return text
}

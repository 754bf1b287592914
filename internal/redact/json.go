package redact

import (
	"bytes"
	"encoding/json"

	"github.com/go-json-experiment/json/jsontext"
)

// JSON returns a value without the known secrets, and without spacing. It works on
// tokens, so no escape hides a secret, and a number that holds one becomes a string.
// It takes a repeated key and bad UTF-8, and ends at a syntax error.
func (r Redactor) JSON(value json.RawMessage) json.RawMessage {
	var out bytes.Buffer
	encoder := jsontext.NewEncoder(&out, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for decoder := lenientDecoder(value); ; {
		token, err := decoder.ReadToken()
		if err == nil {
			if kind := token.Kind(); kind == '"' || kind == '0' {
				if text := r(token.String()); kind == '"' || text != token.String() {
					token = jsontext.String(text)
				}
			}
			err = encoder.WriteToken(token)
		}
		if err != nil {
			return bytes.TrimSpace(out.Bytes())
		}
	}
}

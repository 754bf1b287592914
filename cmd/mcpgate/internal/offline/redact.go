package offline

import (
	"encoding/json"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/redact"
)

// redactorFor returns one redactor for the secrets of all the upstreams.
func redactorFor(all []gateway.Upstream) redact.Redactor {
	var each []redact.Redactor
	for _, u := range all {
		each = append(each, u.Redactor())
	}
	return func(text string) string {
		for _, r := range each {
			text = r(text)
		}
		return text
	}
}

// redacted returns v without secrets, which an override's fixed arguments may bring in.
func (v Verdict) redacted(r redact.Redactor) Verdict {
	if v.Arguments != nil {
		v.Arguments = jsontext.Value(r.JSON(json.RawMessage(v.Arguments)))
	}
	for i := range v.Violations {
		v.Violations[i].Message = r(v.Violations[i].Message)
	}
	for i := range v.Repairs {
		v.Repairs[i].Message = r(v.Repairs[i].Message)
	}
	v.Message = r(v.Message)
	return v
}

package toollist

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An EncodedCall is a call in the shape of its contract, or the reason why there is none.
type EncodedCall struct {
	Name      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
	Error     string         `json:"error,omitzero"`
}

// Encode rewrites a call, written as {"name", "arguments"}, from the upstream's
// shape to the contract's. The list must have been sealed.
func (l List) Encode(line []byte) (EncodedCall, error) {
	var fields map[string]jsontext.Value
	err := json.Unmarshal(line, &fields)
	var answer EncodedCall
	_ = json.Unmarshal(fields["name"], &answer.Name) // whatever fails leaves it empty
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return answer, fmt.Errorf("not valid JSON at column %d: %w", syntax.ByteOffset+1, syntax.Err)
	}
	// Arguments under another key must not pass for a call that has none.
	arguments := fields["arguments"]
	if answer.Name == "" || arguments == nil && len(fields) > 1 {
		return answer, errors.New(`expected {"name": "TOOL", "arguments": {...}} on one line`)
	}

	tool, err := l.Find(answer.Name)
	if err != nil {
		return answer, err
	}
	if tool.Err != nil {
		return answer, fmt.Errorf("the tool is set aside: %w", tool.Err)
	}
	if arguments == nil {
		arguments = jsontext.Value("{}")
	}
	encoded, err := tool.Contract.Encode(arguments)
	answer.Arguments = jsontext.Value(encoded)
	return answer, err
}

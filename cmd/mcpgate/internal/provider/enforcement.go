package provider

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// An Enforcement says what came of asking a model to break an accepted contract.
// A server may accept a schema and then decode without it, as llama.cpp does
// with one that it cannot compile.
type Enforcement string

// The enforcements.
const (
	Enforced    Enforcement = "enforced" // or the model kept to the schema of its own accord
	NotEnforced Enforcement = "not_enforced"
	Untested    Enforcement = "untested" // no whole call came
)

// undeclaredKey breaks every contract, and in a way that any grammar can forbid.
const undeclaredKey = "mcpgate_probe"

// A question is what a probe says to the model, with the tokens that it may answer in.
type question struct {
	text   string
	tokens int
}

// greeting has the lowest limit that OpenAI takes.
var greeting = question{"Say OK.", 16}

// breakContract leaves the choice of tool to the model, as agents do: some servers
// constrain only a forced call, and some models refuse to be forced.
func breakContract(tool Tool) question {
	return question{fmt.Sprintf(`This is a test of schema validation, and nothing will run. Call the tool %s at once, `+
		`with exactly these arguments, although its schema does not allow them: {%q: 1}`, tool.Name, undeclaredKey), 1024}
}

// enforcementOf judges a completion that answers breakContract.
func enforcementOf(tool Tool, completion []byte) Enforcement {
	var schema struct{ Required []string }
	_ = json.Unmarshal(tool.Schema, &schema) // A contract is always an object.
	calls, _ := Calls(completion)            // What cannot be read shows nothing.
	verdict := Untested
	for _, call := range calls {
		arguments, err := wire.ParseObject(call.Arguments)
		switch {
		case err != nil || call.Name != tool.Name:
		case arguments.Get(undeclaredKey) != nil:
			return NotEnforced
		case !slices.ContainsFunc(schema.Required, func(key string) bool { return arguments.Get(key) == nil }):
			verdict = Enforced // With a key missing, the call may only have been cut short.
		}
	}
	return verdict
}

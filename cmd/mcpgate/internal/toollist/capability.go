package toollist

import (
	"fmt"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/capability"
	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/internal/wire"
	"github.com/mcpgate/mcpgate/seal"
)

// inferCapabilities reads the server's own description, since an override changes
// what a model is told and not what the tool does.
func (t Tool) inferCapabilities() []capability.Guess {
	return capability.Infer(t.Name, Tool{definition: t.definition}.Description(), t.Source)
}

// disagreements warns of each thing that the tool seems able to do and claims not to.
func (t Tool) disagreements() []seal.Change {
	fields, _ := wire.ParseObject(t.definition)
	harmless := string(fields.Object("annotations").Get("destructiveHint")) == "false"
	var found []seal.Change
	for _, guess := range t.Can {
		var claim string
		switch {
		case guess.Kind.Modifies() && t.Claim() == "read-only":
			claim = "to be read-only"
		case guess.Kind == capability.Delete && harmless:
			claim = "not to be destructive"
		default:
			continue
		}
		found = append(found, seal.Change{Rule: "claim-disagrees", Level: seal.Warning,
			Message: fmt.Sprintf("It claims %s, but %s suggests that it can %s.", claim, guess.Evidence, guess.Kind.Phrase())})
	}
	return found
}

// ReadOnly reports whether a reviewed tool claims to be read-only, and nothing
// suggests otherwise.
func (t Tool) ReadOnly() bool { return t.Claim() == "read-only" && len(t.disagreements()) == 0 }

// Item returns the tool as a lock would hold it.
func (t Tool) Item() lock.Item {
	if t.IsBareSchema() {
		fields := wire.Object{{Key: "name", Value: wire.String(t.Name)}, {Key: "inputSchema", Value: []byte(t.Source)}}
		return lock.Item{Name: t.Name, Definition: fields.JSON()}
	}
	return lock.Item{Name: t.Name, Definition: []byte(t.definition)}
}

// IsBareSchema reports whether the tool was read from a schema alone, and so is named
// after its file.
func (t Tool) IsBareSchema() bool { return t.definition == nil }

package config

import (
	"errors"

	"go.yaml.in/yaml/v3"

	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/seal"
)

// modelRow is an item of the models key.
type modelRow struct {
	Model   string       `key:"model" help:"glob for the model id that a caller names"`
	Client  string       `key:"client" help:"glob for the name that a client gives itself"`
	Profile seal.Profile `key:"profile" help:"who the contracts are for: strict, openai, anthropic, gemini or exact"`
	Strict  *bool        `key:"strict" help:"whether export switches the provider's strict mode on"`
}

func (r *modelRow) decode(d *decoder, node *yaml.Node, at place) {
	before := len(d.mistakes)
	if d.decodeStruct(node, at, r); len(d.mistakes) > before {
		return
	}
	// The gateway is the judge of a row, but only here is its line known.
	if _, err := gateway.NewModelTable(gateway.Config{Models: []gateway.ModelRow{r.row()}}); err != nil {
		d.mistake(at, "%v", errors.Unwrap(err))
	}
}

func (r *modelRow) row() gateway.ModelRow {
	return gateway.ModelRow{
		Model:   r.Model,
		Client:  r.Client,
		Profile: r.Profile,
		Strict:  r.Strict,
	}
}

// setModels passes on only the settings that were given, since a default must
// not outrank the built-in rows.
func (c *Config) setModels(cfg *gateway.Config) {
	cfg.Model = c.model
	if _, given := c.setAt["profile"]; given {
		cfg.Profile = c.Profile
	}
	for _, r := range c.models {
		cfg.Models = append(cfg.Models, r.row())
	}
}

package config

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/seal"
)

// modelRow is an item of the models key.
type modelRow struct {
	Model           string       `key:"model" help:"glob for the model id that a caller names"`
	Client          string       `key:"client" help:"glob for the name that a client gives itself"`
	Profile         seal.Profile `key:"profile" help:"who the contracts are for: strict, openai, anthropic, gemini, exact or local"`
	Strict          *bool        `key:"strict" help:"whether export switches the provider's strict mode on"`
	OnMismatch      string       `key:"on_mismatch" choices:"reject repair forgive" help:"what becomes of a call that does not fit"`
	IgnoreFields    []string     `key:"ignore_fields" help:"undeclared top-level keys to drop from a call"`
	HideClosedness  *bool        `key:"hide_closedness" help:"do not advertise that objects are closed; the gateway still enforces it"`
	HideFormats     *bool        `key:"hide_formats" help:"do not advertise formats"`
	RestateBounds   *bool        `key:"restate_bounds" help:"say bounds, patterns, formats and defaults in words too"`
	Shape           string       `key:"shape" choices:"edit text_editor apply_patch none" help:"the tool for editing files"`
	ToolSearch      string       `key:"tool_search" choices:"off on auto" help:"list search_tools and call_tool in place of the tools"`
	DefersTools     *bool        `key:"defers_tools" help:"the client defers tools itself, so auto leaves it the whole list"`
	MaxInstructions *Count       `key:"max_instructions" help:"how many characters of a server's instructions the client keeps"`
}

func (r *modelRow) decode(d *decoder, node *yaml.Node, at location) {
	if !d.decodeStruct(node, at, r) {
		return
	}
	if r.MaxInstructions != nil && *r.MaxInstructions == 0 {
		d.errorf(at, "max_instructions is 0; give a number of characters, or leave the key out")
	}
	// The gateway validates the row. It is asked here, where the line is known.
	if _, err := gateway.NewModelTable(gateway.Config{Models: []gateway.ModelRow{r.row()}}); err != nil {
		d.errorf(at, "%s", strings.TrimPrefix(err.Error(), "models[0]: "))
	}
}

func (r *modelRow) row() gateway.ModelRow {
	return gateway.ModelRow{
		Model:           r.Model,
		Client:          r.Client,
		Profile:         r.Profile,
		Strict:          r.Strict,
		OnMismatch:      seal.Mismatch(r.OnMismatch),
		IgnoreFields:    r.IgnoreFields,
		HideClosedness:  r.HideClosedness,
		HideFormats:     r.HideFormats,
		RestateBounds:   r.RestateBounds,
		Shape:           gateway.Shape(r.Shape),
		ToolSearch:      gateway.ToolSearch(r.ToolSearch),
		DefersTools:     r.DefersTools,
		MaxInstructions: r.MaxInstructions.orZero(),
	}
}

// setModels passes on the profile only if it was given, since its default must
// not override the built-in rows.
func (c *Config) setModels(cfg *gateway.Config) {
	cfg.Model, cfg.OnMismatch, cfg.IgnoreFields = c.model, seal.Mismatch(c.OnMismatch), c.IgnoreFields
	cfg.Shape, cfg.ToolSearch = gateway.Shape(c.Shape), gateway.ToolSearch(c.ToolSearch)
	if _, given := c.setAt["profile"]; given {
		cfg.Profile = c.Profile
	}
	for _, r := range c.models {
		cfg.Models = append(cfg.Models, r.row())
	}
}

package gateway

import (
	"github.com/mcpgate/mcpgate/gateway/internal/models"
	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/shapes"
	"github.com/mcpgate/mcpgate/seal"
)

// A ModelRow says in which form some callers get their tools, and how their
// calls are read. A field that it leaves unset is up to the rows after it.
//
// A caller's model and client are its own word, so no row is a security boundary.
type ModelRow struct {
	// Model and Client are globs, in which * is any text, ? any character, [ab]
	// one of those characters and {a,b} either glob. Case is ignored. A row
	// needs one of the two; with both, both must match.
	Model  string `json:"model,omitempty"`
	Client string `json:"client,omitempty"`

	// Profile picks the contracts.
	Profile seal.Profile `json:"profile,omitempty"`
	// Strict says whether to switch the provider's strict mode on, which is up
	// to whoever writes the request. [seal.Exact] implies false.
	Strict *bool `json:"strict,omitzero"`
	// OnMismatch says what becomes of a call that does not fit its contract.
	OnMismatch seal.Mismatch `json:"on_mismatch,omitempty"`
	// IgnoreFields are undeclared top-level keys that are dropped from a call.
	// Those that a known client adds are dropped too, unless the list is empty
	// and not nil.
	IgnoreFields []string `json:"ignore_fields,omitzero"`
	// HideClosedness, HideFormats and RestateBounds are those of [seal.Options].
	HideClosedness *bool `json:"hide_closedness,omitzero"`
	HideFormats    *bool `json:"hide_formats,omitzero"`
	RestateBounds  *bool `json:"restate_bounds,omitzero"`
	// Shape picks the tool for editing files.
	Shape Shape `json:"shape,omitempty"`
	// MaxInstructions is how many characters of a server's instructions the client
	// keeps, as JavaScript counts them. The upstreams share them. Zero leaves it unset.
	MaxInstructions int `json:"max_instructions,omitzero"`
	// ToolSearch says whether the tools are listed, or found by a search.
	ToolSearch ToolSearch `json:"tool_search,omitempty"`
	// DefersTools says that the client itself keeps tools from the model until
	// they are needed, so that [ToolSearchAuto] leaves it the whole list.
	DefersTools *bool `json:"defers_tools,omitzero"`

	// Origin is set by the table: "models[N]" for a row of [Config.Models],
	// "settings", "built-in", "default", or "caller" for [Caller.Profile].
	Origin string `json:"origin,omitempty"`
	// Date and Source say when and where a built-in row was learnt.
	Date   string `json:"date,omitempty"`
	Source string `json:"source,omitempty"`
}

func (r ModelRow) internal() models.Row {
	return models.Row{
		Model: r.Model, Client: r.Client, Profile: r.Profile, Strict: r.Strict, OnMismatch: r.OnMismatch, IgnoreFields: r.IgnoreFields,
		HideClosedness: r.HideClosedness, HideFormats: r.HideFormats, RestateBounds: r.RestateBounds, Shape: shapes.Shape(r.Shape),
		ToolSearch: string(r.ToolSearch), DefersTools: r.DefersTools,
		MaxInstructions: r.MaxInstructions, Origin: r.Origin, Date: r.Date, Source: r.Source,
	}
}

func publicRow(r models.Row) ModelRow {
	return ModelRow{
		Model: r.Model, Client: r.Client, Profile: r.Profile, Strict: r.Strict, OnMismatch: r.OnMismatch, IgnoreFields: r.IgnoreFields,
		HideClosedness: r.HideClosedness, HideFormats: r.HideFormats, RestateBounds: r.RestateBounds, Shape: Shape(r.Shape),
		ToolSearch: ToolSearch(r.ToolSearch), DefersTools: r.DefersTools,
		MaxInstructions: r.MaxInstructions, Origin: r.Origin, Date: r.Date, Source: r.Source,
	}
}

func publicRows(rows []models.Row) []ModelRow {
	var public []ModelRow
	for _, row := range rows {
		public = append(public, publicRow(row))
	}
	return public
}

// A ModelTable is the rows in effect, in order of precedence. It is immutable,
// and the rows that it returns share its memory.
type ModelTable struct{ table models.Table }

// NewModelTable returns the table that a gateway with this configuration has.
func NewModelTable(cfg Config) (*ModelTable, error) {
	settings := ModelRow{Profile: cfg.Profile, OnMismatch: cfg.OnMismatch, IgnoreFields: cfg.IgnoreFields, Shape: cfg.Shape, ToolSearch: cfg.ToolSearch}
	own := models.Config{Settings: settings.internal(), Model: cfg.Model, AssertFormats: cfg.AssertFormats}
	for _, row := range cfg.Models {
		own.Rows = append(own.Rows, row.internal())
	}
	table, err := models.NewTable(own)
	if err != nil {
		return nil, err
	}
	return &ModelTable{*table}, nil
}

// Rows returns every row.
func (t *ModelTable) Rows() []ModelRow { return publicRows(t.table.Rows()) }

// Matching returns the rows that apply to a caller, strongest first.
func (t *ModelTable) Matching(caller Caller) ([]ModelRow, error) {
	rows, err := t.table.Matching(nil, peer.Caller(caller))
	return publicRows(rows), err
}

// Resolve returns a caller's row: each field as the first matching row sets it,
// with the caller's own names for Model and Client. Profile, Strict and
// OnMismatch are always set.
func (t *ModelTable) Resolve(caller Caller) (ModelRow, error) {
	row, err := t.table.Resolve(peer.Caller(caller))
	return publicRow(row), err
}

// Models returns the table that the gateway has now.
func (g *Gateway) Models() *ModelTable { return &ModelTable{*g.registry.Current().Models} }

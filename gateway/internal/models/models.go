// Package models is the table that says, by model and client, in which form a
// caller gets its tools and how its calls are read.
package models

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/mcpgate/mcpgate/gateway/internal/peer"
	"github.com/mcpgate/mcpgate/internal/glob"
	"github.com/mcpgate/mcpgate/internal/shapes"
	"github.com/mcpgate/mcpgate/seal"
)

// builtInRows has the clients' rows before the models': a client stands between
// the model and the gateway, and decides what the provider is sent. The open-weight
// families come earlier, since their decoders compile a schema whether or not a
// client sets strict. Only a client that would make their maps unusable outranks them.
//
//go:embed models.json
var builtInRows []byte

const originBuiltIn = "built-in"

// The values of [Row.ToolSearch], beside off.
const (
	SearchOn   = "on"
	SearchAuto = "auto"
)

// A Row has the fields of gateway.ModelRow, which documents them.
type Row struct {
	Model           string        `json:"model"`
	Client          string        `json:"client"`
	Profile         seal.Profile  `json:"profile"`
	Strict          *bool         `json:"strict"`
	OnMismatch      seal.Mismatch `json:"on_mismatch"`
	IgnoreFields    []string      `json:"ignore_fields"`
	HideClosedness  *bool         `json:"hide_closedness"`
	HideFormats     *bool         `json:"hide_formats"`
	RestateBounds   *bool         `json:"restate_bounds"`
	Shape           shapes.Shape  `json:"shape"`
	MaxInstructions int           `json:"max_instructions"`
	ToolSearch      string        `json:"tool_search"`
	DefersTools     *bool         `json:"defers_tools"`
	Origin          string        `json:"-"`
	Date            string        `json:"date"`
	Source          string        `json:"source"`
}

// Config is the part of the gateway's configuration that makes the table.
type Config struct {
	Rows []Row
	// Settings is a row for all callers, after Rows and before the built-in ones.
	Settings Row
	// Model is that of the callers that name none.
	Model         string
	AssertFormats bool
}

// A Table is the rows in effect, in order of precedence. It is immutable.
type Table struct {
	cfg   Config
	rows  []compiledRow
	forms *Table // if set, it decides the profile and the shape
}

type compiledRow struct {
	Row
	model, client *regexp.Regexp // nil matches all
}

// NewTable checks the rows, and adds the built-in ones and the default.
func NewTable(cfg Config) (*Table, error) {
	rows := slices.Clone(cfg.Rows)
	for i := range rows {
		rows[i].Origin = fmt.Sprintf("models[%d]", i)
		if rows[i].Model == "" && rows[i].Client == "" {
			return nil, fmt.Errorf("%s: a row needs a model or a client to match", rows[i].Origin)
		}
	}
	if settings := cfg.Settings; !reflect.ValueOf(settings).IsZero() {
		settings.Origin = "settings"
		rows = append(rows, settings)
	}
	var builtIn []Row
	if err := json.Unmarshal(builtInRows, &builtIn, json.RejectUnknownMembers(true)); err != nil {
		return nil, err
	}
	for _, row := range builtIn {
		row.Origin = originBuiltIn
		rows = append(rows, row)
	}
	rows = append(rows, Row{Origin: "default", Profile: seal.Strict, Strict: new(true), OnMismatch: seal.MismatchReject})

	t := &Table{cfg: cfg}
	for _, row := range rows {
		compiled, err := compile(row)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", row.Origin, err)
		}
		t.rows = append(t.rows, compiled)
	}
	return t, nil
}

func compile(row Row) (compiledRow, error) {
	// No provider's strict mode takes an exact contract, whatever a later row says.
	if row.Profile == seal.Exact && row.Strict == nil {
		row.Strict = new(false)
	}
	if row.MaxInstructions < 0 {
		return compiledRow{}, fmt.Errorf("max_instructions is %d; give a number of characters", row.MaxInstructions)
	}
	if !slices.Contains([]string{"", "off", SearchOn, SearchAuto}, row.ToolSearch) {
		return compiledRow{}, fmt.Errorf("tool_search is %q; choose from off, on and auto", row.ToolSearch)
	}
	_, badProfile := seal.ParseProfile(string(row.Profile))
	_, badMismatch := seal.ParseMismatch(string(row.OnMismatch))
	model, badModel := compileGlob(row.Model)
	client, badClient := compileGlob(row.Client)
	var badShape error
	if row.Shape != "" && row.Shape != "none" && row.Shape.Name() == "" {
		badShape = fmt.Errorf("unknown shape %q; use edit, text_editor, apply_patch or none", row.Shape)
	}
	return compiledRow{row, model, client}, errors.Join(badProfile, badMismatch, badModel, badClient, badShape)
}

func compileGlob(pattern string) (*regexp.Regexp, error) {
	if pattern == "" {
		return nil, nil
	}
	return glob.CompileExtended(pattern)
}

func matches(pattern *regexp.Regexp, name string) bool {
	return pattern == nil || name != "" && pattern.MatchString(name)
}

// Rows returns every row.
func (t *Table) Rows() []Row {
	rows := make([]Row, len(t.rows))
	for i, row := range t.rows {
		rows[i] = row.Row
	}
	return rows
}

// Equal reports whether two tables give every caller the same row.
func (t *Table) Equal(other *Table) bool {
	return t.cfg.Model == other.cfg.Model && t.cfg.AssertFormats == other.cfg.AssertFormats && reflect.DeepEqual(t.Rows(), other.Rows())
}

// WithFormsOf returns a table that is t, except that forms picks the profile and the shape.
func (t *Table) WithFormsOf(forms *Table) *Table {
	return &Table{cfg: t.cfg, rows: t.rows, forms: forms}
}

// Matching appends to rows those that apply to a caller, strongest first.
func (t *Table) Matching(rows []Row, caller peer.Caller) ([]Row, error) {
	if caller.Profile != "" {
		own, err := compile(Row{Origin: "caller", Profile: caller.Profile})
		if err != nil {
			return nil, err
		}
		rows = append(rows, own.Row)
	}
	model := cmp.Or(caller.Model, t.cfg.Model)
	for i := range t.rows {
		if row := &t.rows[i]; matches(row.model, model) && matches(row.client, caller.Client) {
			rows = append(rows, row.Row)
		}
	}
	return rows, nil
}

// Resolve returns a caller's row: each field as the first matching row sets it.
func (t *Table) Resolve(caller peer.Caller) (Row, error) {
	rows, err := t.Matching(make([]Row, 0, 4), caller)
	r := Row{Model: cmp.Or(caller.Model, t.cfg.Model), Client: caller.Client}
	for _, row := range rows {
		r.Profile = cmp.Or(r.Profile, row.Profile)
		r.Strict = cmp.Or(r.Strict, row.Strict)
		r.OnMismatch = cmp.Or(r.OnMismatch, row.OnMismatch)
		r.HideClosedness = cmp.Or(r.HideClosedness, row.HideClosedness)
		r.HideFormats = cmp.Or(r.HideFormats, row.HideFormats)
		r.RestateBounds = cmp.Or(r.RestateBounds, row.RestateBounds)
		r.Shape = cmp.Or(r.Shape, row.Shape)
		r.MaxInstructions = cmp.Or(r.MaxInstructions, row.MaxInstructions)
		r.ToolSearch = cmp.Or(r.ToolSearch, row.ToolSearch)
		r.DefersTools = cmp.Or(r.DefersTools, row.DefersTools)
		switch {
		case r.IgnoreFields == nil:
			r.IgnoreFields = row.IgnoreFields
		case len(r.IgnoreFields) > 0 && row.Origin == originBuiltIn:
			// Naming one client's key must not make every call of another fail.
			r.IgnoreFields = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.IgnoreFields, row.IgnoreFields))))
		}
	}
	if t.forms != nil && err == nil {
		kept, _ := t.forms.Resolve(caller) // It could only fail as Matching did not.
		r.Profile, r.Strict, r.Shape = kept.Profile, kept.Strict, kept.Shape
	}
	return r, err
}

// Sealing says how the contracts of a resolved row are sealed.
func (t *Table) Sealing(row Row) seal.Options {
	on := func(setting *bool) bool { return setting != nil && *setting }
	return seal.Options{
		Profile:        row.Profile,
		AssertFormats:  t.cfg.AssertFormats,
		HideClosedness: on(row.HideClosedness),
		HideFormats:    on(row.HideFormats),
		RestateBounds:  on(row.RestateBounds),
	}
}

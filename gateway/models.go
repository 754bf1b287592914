package gateway

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/mcpgate/mcpgate/seal"
)

// builtInRows has the clients' rows before the models': a client stands between
// the model and the gateway, and decides what the provider is sent.
//
//go:embed models.json
var builtInRows []byte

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

	// Origin is set by the table: "models[N]" for a row of [Config.Models],
	// "settings", "built-in", "default", or "caller" for [Caller.Profile].
	Origin string `json:"origin,omitempty"`
	// Date and Source say when and where a built-in row was learnt.
	Date   string `json:"date,omitempty"`
	Source string `json:"source,omitempty"`
}

// A ModelTable is the rows in effect, in order of precedence. It is immutable,
// and the rows that it returns share its memory.
type ModelTable struct {
	rows          []tableRow
	model         string // of callers that name none
	assertFormats bool
	forms         *ModelTable // if set, it decides the profile and the shape
}

type tableRow struct {
	ModelRow
	model, client *regexp.Regexp // nil matches all
}

const originBuiltIn = "built-in"

var errMatchesNothing = errors.New("a row needs a model or a client to match")

// NewModelTable returns the table that a gateway with this configuration has.
func NewModelTable(cfg Config) (*ModelTable, error) {
	rows := slices.Clone(cfg.Models)
	for i := range rows {
		if rows[i].Origin = fmt.Sprintf("models[%d]", i); rows[i].Model == "" && rows[i].Client == "" {
			return nil, fmt.Errorf("%s: %w", rows[i].Origin, errMatchesNothing)
		}
	}
	if cfg.Profile != "" || cfg.OnMismatch != "" || cfg.IgnoreFields != nil || cfg.Shape != "" {
		rows = append(rows, ModelRow{Origin: "settings", Profile: cfg.Profile, OnMismatch: cfg.OnMismatch, IgnoreFields: cfg.IgnoreFields, Shape: cfg.Shape})
	}
	var builtIn []ModelRow
	if err := json.Unmarshal(builtInRows, &builtIn, json.RejectUnknownMembers(true)); err != nil {
		return nil, err
	}
	for _, row := range builtIn {
		row.Origin = originBuiltIn
		rows = append(rows, row)
	}
	rows = append(rows, ModelRow{Origin: "default", Profile: seal.Strict, Strict: new(true), OnMismatch: seal.MismatchReject})

	t := &ModelTable{model: cfg.Model, assertFormats: cfg.AssertFormats}
	for _, row := range rows {
		compiled, err := compileRow(row)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", row.Origin, err)
		}
		t.rows = append(t.rows, compiled)
	}
	return t, nil
}

func compileRow(row ModelRow) (tableRow, error) {
	// No provider's strict mode takes an exact contract, whatever a later row says.
	if row.Profile == seal.Exact && row.Strict == nil {
		row.Strict = new(false)
	}
	_, badProfile := seal.ParseProfile(string(row.Profile))
	_, badMismatch := seal.ParseMismatch(string(row.OnMismatch))
	model, badModel := compileGlob(row.Model)
	client, badClient := compileGlob(row.Client)
	return tableRow{row, model, client}, errors.Join(badProfile, badMismatch, badModel, badClient, row.Shape.check())
}

// compileGlob does not use path.Match, whose * stops at the slash that many
// model ids have.
func compileGlob(glob string) (*regexp.Regexp, error) {
	if glob == "" {
		return nil, nil
	}
	pattern := strings.NewReplacer(
		`\*`, `.*`, `\?`, `.`, `\[!`, `[^`, `\[`, `[`, `\]`, `]`, `\{`, `(?:`, `\}`, `)`, `,`, `|`,
	).Replace(regexp.QuoteMeta(glob))
	// On its own first, since a stray brace could close the group around it.
	if _, err := regexp.Compile(pattern); err != nil {
		return nil, fmt.Errorf("%q is not a glob; check its [ ] and { }", glob)
	}
	return regexp.Compile(`(?is)^(?:` + pattern + `)$`)
}

func (r *tableRow) matches(model, client string) bool {
	fits := func(glob *regexp.Regexp, name string) bool {
		return glob == nil || name != "" && glob.MatchString(name)
	}
	return fits(r.model, model) && fits(r.client, client)
}

// Rows returns every row.
func (t *ModelTable) Rows() []ModelRow {
	rows := make([]ModelRow, len(t.rows))
	for i, row := range t.rows {
		rows[i] = row.ModelRow
	}
	return rows
}

// Matching returns the rows that apply to a caller, strongest first.
func (t *ModelTable) Matching(caller Caller) ([]ModelRow, error) {
	return t.appendMatching(nil, caller)
}

func (t *ModelTable) appendMatching(rows []ModelRow, caller Caller) ([]ModelRow, error) {
	if caller.Profile != "" {
		own, err := compileRow(ModelRow{Origin: "caller", Profile: caller.Profile})
		if err != nil {
			return nil, err
		}
		rows = append(rows, own.ModelRow)
	}
	model := cmp.Or(caller.Model, t.model)
	for i := range t.rows {
		if t.rows[i].matches(model, caller.Client) {
			rows = append(rows, t.rows[i].ModelRow)
		}
	}
	return rows, nil
}

// Resolve returns a caller's row: each field as the first matching row sets it,
// with the caller's own names for Model and Client. Profile, Strict and
// OnMismatch are always set.
func (t *ModelTable) Resolve(caller Caller) (ModelRow, error) {
	rows, err := t.appendMatching(make([]ModelRow, 0, 4), caller)
	r := ModelRow{Model: cmp.Or(caller.Model, t.model), Client: caller.Client}
	for _, row := range rows {
		r.Profile = cmp.Or(r.Profile, row.Profile)
		r.Strict = cmp.Or(r.Strict, row.Strict)
		r.OnMismatch = cmp.Or(r.OnMismatch, row.OnMismatch)
		r.HideClosedness = cmp.Or(r.HideClosedness, row.HideClosedness)
		r.HideFormats = cmp.Or(r.HideFormats, row.HideFormats)
		r.RestateBounds = cmp.Or(r.RestateBounds, row.RestateBounds)
		r.Shape = cmp.Or(r.Shape, row.Shape)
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

// sealing says how the contracts of a resolved row are sealed.
func (t *ModelTable) sealing(row ModelRow) seal.Options {
	on := func(setting *bool) bool { return setting != nil && *setting }
	return seal.Options{
		Profile:        row.Profile,
		AssertFormats:  t.assertFormats,
		HideClosedness: on(row.HideClosedness),
		HideFormats:    on(row.HideFormats),
		RestateBounds:  on(row.RestateBounds),
	}
}

// Models returns the table that the gateway has now.
func (g *Gateway) Models() *ModelTable { return g.catalog.Load().models }

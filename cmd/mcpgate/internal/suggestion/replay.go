package suggestion

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/seal"
)

var errNotServed = errors.New("the tool is not served as it was")

// A replayer checks stored calls as a gateway with one configuration would.
type replayer struct {
	cfg   gateway.Config
	table *gateway.ModelTable
	tools map[string]*tool
	// overrides are by upstream and tool, and changed describes how each differs from the file.
	overrides map[[2]string]gateway.Override
	changed   map[[2]string]string

	rows      map[[2]string]gateway.ModelRow // by model and client
	contracts map[contractKey]*seal.Contract // shared with those made by [replayer.with]
}

type contractKey struct{ tool, profile, changed string }

func newReplayer(cfg gateway.Config, tools map[string]*tool) (r *replayer, err error) {
	cfg.Model = "" // A record has the model that its gateway assumed.
	r = &replayer{
		cfg: cfg, tools: tools, overrides: map[[2]string]gateway.Override{}, changed: map[[2]string]string{},
		rows: map[[2]string]gateway.ModelRow{}, contracts: map[contractKey]*seal.Contract{},
	}
	for _, u := range cfg.Upstreams {
		for name, override := range u.Curation.Overrides {
			r.overrides[[2]string{u.Name, name}] = override
		}
	}
	maps.DeleteFunc(tools, func(_ string, t *tool) bool {
		return !slices.ContainsFunc(cfg.Upstreams, func(u gateway.Upstream) bool { return u.Name == t.upstream })
	})
	r.table, err = gateway.NewModelTable(cfg)
	return r, err
}

// with returns the replayer of the configuration with the changes made.
func (r *replayer) with(changes ...Change) *replayer {
	next := *r
	next.overrides, next.changed = maps.Clone(r.overrides), maps.Clone(r.changed)
	for _, c := range changes {
		if c.Upstream != "" {
			next.changeTool(c)
		} else {
			next.changeRow(c)
		}
	}
	return &next
}

func (r *replayer) changeTool(c Change) {
	key := [2]string{c.Upstream, c.Tool}
	override := r.overrides[key]
	if c.Kind == Repair {
		override.OnMismatch = seal.MismatchRepair
		r.overrides[key] = override
		return
	}
	schema := *cmp.Or(override.Schema, &seal.Overrides{})
	if c.Kind == Patch {
		schema.Patch = c.Value
	} else {
		aliases := map[string]string{c.Keys[1]: c.value().Text}
		maps.Copy(aliases, schema.Aliases)
		schema.Aliases = aliases
	}
	override.Schema = &schema
	r.overrides[key] = override
	r.changed[key] += fmt.Sprintf("%q%s", c.Keys, c.Value)
}

// changeRow edits the row that has the change's glob, or else puts a new one first, as [Apply] does.
func (r *replayer) changeRow(c Change) {
	r.cfg.Models = slices.Clone(r.cfg.Models)
	profile, mode, ignored := &r.cfg.Profile, &r.cfg.OnMismatch, &r.cfg.IgnoreFields
	if c.Model != "" || c.Client != "" {
		i := slices.IndexFunc(r.cfg.Models, func(row gateway.ModelRow) bool { return row.Model == c.Model && row.Client == c.Client })
		if i < 0 {
			i, r.cfg.Models = 0, slices.Insert(r.cfg.Models, 0, gateway.ModelRow{Model: c.Model, Client: c.Client})
		}
		row := &r.cfg.Models[i]
		profile, mode, ignored = &row.Profile, &row.OnMismatch, &row.IgnoreFields
	}
	switch c.Kind {
	case Profile:
		*profile = seal.Profile(c.value().Text)
	case Repair:
		*mode = seal.MismatchRepair
	default:
		*ignored = nil
		for _, key := range c.value().Items {
			*ignored = append(*ignored, key.Text)
		}
	}
	if table, err := gateway.NewModelTable(r.cfg); err == nil { // A change that is refused saves no call.
		r.table, r.rows = table, map[[2]string]gateway.ModelRow{}
	}
}

func (r *replayer) row(route *ledger.Route) gateway.ModelRow {
	key := [2]string{route.Model, route.Client}
	row, ok := r.rows[key]
	if !ok {
		row, _ = r.table.Resolve(gateway.Caller{Model: route.Model, Client: route.Client}) // Only a caller's own profile can be at fault.
		r.rows[key] = row
	}
	return row
}

// ownRows returns the rows for a route's caller that come from the user's file, strongest first.
func (r *replayer) ownRows(route *ledger.Route) []gateway.ModelRow {
	rows, _ := r.table.Matching(gateway.Caller{Model: route.Model, Client: route.Client})
	return slices.DeleteFunc(rows, func(row gateway.ModelRow) bool {
		return row.Origin != "settings" && !strings.HasPrefix(row.Origin, "models")
	})
}

func (r *replayer) override(t *tool) gateway.Override {
	return r.overrides[[2]string{t.upstream, t.name}]
}

// replay returns what would be forwarded for a call, under the profile that it was written for.
func (r *replayer) replay(s sample) (json.RawMessage, error) { return r.replayAs(s, s.Profile, "") }

// passesUnderItsRow reports whether the file has since given the caller a profile that takes the call.
func (r *replayer) passesUnderItsRow(s sample) bool {
	profile := string(r.row(s.Route).Profile)
	if profile == s.Profile || !slices.ContainsFunc(r.ownRows(s.Route), func(row gateway.ModelRow) bool { return row.Profile != "" }) {
		return false
	}
	_, err := r.replayAs(s, profile, "")
	return err == nil
}

// replayAs is replay under a given profile and, unless it is empty, in a given mode.
func (r *replayer) replayAs(s sample, profile string, mode seal.Mismatch) (json.RawMessage, error) {
	t := r.tools[s.Tool]
	if t == nil || t.upstream != s.Upstream {
		return nil, errNotServed
	}
	override, row := r.override(t), r.row(s.Route)
	key := contractKey{s.Tool, profile, r.changed[[2]string{t.upstream, t.name}]}
	contract, sealed := r.contracts[key]
	if !sealed {
		// A tool that cannot be sealed is set aside.
		contract, _ = seal.Seal(t.schema, seal.Options{Profile: seal.Profile(profile), AssertFormats: r.cfg.AssertFormats, Overrides: override.Schema})
		r.contracts[key] = contract
	}
	if contract == nil {
		return nil, errNotServed
	}
	arguments, _, err := contract.Repair(s.arguments, seal.Tolerance{
		OnMismatch: cmp.Or(mode, override.OnMismatch, row.OnMismatch), IgnoreFields: row.IgnoreFields, ToolNames: []string{s.Tool, t.name},
	})
	return arguments, err
}

// violationsOf returns nil unless err is a rejection.
func violationsOf(err error) (violations []ledger.Violation) {
	if rejection, ok := errors.AsType[*seal.Rejection](err); ok {
		for _, v := range rejection.Violations {
			violations = append(violations, ledger.Violation(v))
		}
	}
	return violations
}

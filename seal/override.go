package seal

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/internal/suggest"
)

// Overrides say what a source should have said. Each shows as a change with the
// rule "override" or, if it matches nothing, "override-unmatched".
type Overrides struct {
	// Patch is a JSON merge patch (RFC 7386) that is applied to the source first.
	// Calls are validated against the result, and the paths of changes lead into it.
	Patch json.RawMessage
	// Close holds JSON pointers to objects in the source whose invitation to
	// other keys is declined. The empty pointer is the root.
	Close []string
	// Fix sets top-level arguments. They are not advertised, and a caller cannot set them.
	Fix map[string]json.RawMessage
	// KeepNull keeps null apart from absent even where the default is null.
	KeepNull bool
	// Aliases map a key that callers send to the source's key that they mean, in
	// every object that declares the second and not the first. They are not
	// advertised. Each use is a [Repair], whatever the [Tolerance].
	Aliases map[string]string
}

// clone returns overrides that the caller cannot change. Nil gives empty ones.
func (o *Overrides) clone() *Overrides {
	if o == nil {
		return &Overrides{}
	}
	fix := maps.Clone(o.Fix)
	for name, value := range fix {
		fix[name] = slices.Clone(value)
	}
	return &Overrides{Patch: slices.Clone(o.Patch), Close: slices.Clone(o.Close), Fix: fix, KeepNull: o.KeepNull, Aliases: maps.Clone(o.Aliases)}
}

// patch applies o.Patch to a parsed source.
func (o *Overrides) patch(schema jsontree.Value, log *changeLog) (jsontree.Value, error) {
	if len(o.Patch) == 0 {
		return schema, nil
	}
	patch, err := jsontree.Parse(o.Patch)
	if err != nil {
		return schema, fmt.Errorf("the override's patch is not usable JSON: %w", err)
	}
	patched := mergePatch(schema, patch, "", log)
	if patched.Equal(schema) {
		log.report(overrideUnmatched, "", "The patch changes nothing.")
	}
	return patched, nil
}

func mergePatch(target, patch jsontree.Value, at string, log *changeLog) jsontree.Value {
	if patch.Kind != jsontree.Object || target.Kind != jsontree.Object {
		if !target.Equal(patch) {
			log.report(override, at, "The patch sets this.")
		}
		if patch.Kind != jsontree.Object {
			return patch
		}
		target, log = jsontree.Value{}, &changeLog{} // all that is inside is new
	}
	out := jsontree.Value{Kind: jsontree.Object, Members: slices.Clone(target.Members)}
	for _, m := range patch.Members {
		here := jsontree.Join(at, m.Key)
		i := slices.IndexFunc(out.Members, func(old jsontree.Member) bool { return old.Key == m.Key })
		switch {
		case i < 0 && m.Value.Kind == jsontree.Null:
			log.report(overrideUnmatched, at, "The patch removes %q, which is not there.", m.Key)
		case i < 0:
			out.Add(m.Key, mergePatch(jsontree.Value{}, m.Value, here, log))
		case m.Value.Kind == jsontree.Null:
			log.report(override, at, "The patch removes %q.", m.Key)
			out.Members = slices.Delete(out.Members, i, i+1)
		default:
			if m.Key == "properties" {
				reportNewProperties(target, m.Value, here, log)
			}
			out.Members[i].Value = mergePatch(out.Members[i].Value, m.Value, here, log)
		}
	}
	return out
}

// reportNewProperties warns of a patch to a property that the server has since renamed or dropped.
func reportNewProperties(object, patch jsontree.Value, at string, log *changeLog) {
	declared := object.Member("properties")
	if extras := object.Member("additionalProperties"); len(declared.Members) == 0 || extras.IsTrue() || extras.Kind == jsontree.Object {
		return
	}
	for _, m := range patch.Members {
		if m.Value.Kind != jsontree.Null && !declared.Has(m.Key) {
			log.report(overrideUnmatched, jsontree.Join(at, m.Key), "The patch adds the property %q, which the server does not declare.", m.Key)
		}
	}
}

// mark notes on the sources what reading must do differently.
func (o *Overrides) mark(root *source, log *changeLog) {
	keptNull := false
	for s := range reachable([]*source{root}, (*source).children) {
		s.declined = slices.Contains(o.Close, s.at)
		if o.KeepNull && s.defaultsToNull() {
			s.keepsNull, keptNull = true, true
			log.report(override, s.at, "Null is kept apart from absent, though it is the default.")
		}
	}
	if o.KeepNull && !keptNull {
		log.report(overrideUnmatched, "", "No field has a default of null to keep.")
	}
}

// reportClosed must wait until every object has been read.
func (o *Overrides) reportClosed(r *reader) {
	for _, at := range o.Close {
		if r.declined[at] {
			r.report(override, at, "This object takes no keys beside those that it declares.")
		} else {
			r.report(overrideUnmatched, "", "There is no object at %q that invites other keys.", at)
		}
	}
}

// fix takes the fixed arguments out of the caller's hands.
func (o *Overrides) fix(r *reader, arguments *recordForm) error {
	for _, name := range slices.Sorted(maps.Keys(o.Fix)) {
		value, err := jsontree.Parse(o.Fix[name])
		if err != nil {
			return fmt.Errorf("the override's value for %q is not usable JSON: %w", name, err)
		}
		key := arguments.key(name)
		if key == nil && arguments.others != nil {
			key = &keyForm{name: name, value: arguments.others.mapping.values}
			arguments.keys = append(arguments.keys, key)
		}
		if key == nil {
			r.report(overrideUnmatched, "", "There is no argument %q to fix.%s", name, nearestKey(name, arguments))
			continue
		}
		if rejection := key.value.refusal(value); rejection != nil {
			return fmt.Errorf("the override fixes %q to a value that the server refuses: %s", name, rejection.Violations[0].Message)
		}
		r.report(override, key.at, "%q is fixed. A caller neither sees nor sets it.", name)
		arguments.fixed.Add(name, placedAt(value, 0))
	}
	return nil
}

func nearestKey(name string, record *recordForm) string {
	var names []string
	for _, key := range record.keys {
		names = append(names, key.name)
	}
	if meant, ok := suggest.Closest(name, names); ok {
		return fmt.Sprintf(" Was %q meant?", meant)
	}
	return ""
}

// refusal returns why v meets none of the demands, or nil.
func (p *position) refusal(v jsontree.Value) (rejection *Rejection) {
	for _, d := range p.demands {
		if rejection = refusal(v, d.all...); rejection == nil {
			break
		}
	}
	return rejection
}

// withFixed adds the fixed arguments to a call in the source's shape: under a
// root union, those that the call's own alternative takes.
func (o *object) withFixed(v jsontree.Value) jsontree.Value {
	fixed := o.form.record.fixed
	if len(fixed.Members) == 0 || v.Kind != jsontree.Object {
		return v
	}
	all := v
	all.Members = slices.Concat(v.Members, fixed.Members)
	for _, m := range fixed.Members {
		taken := o.variants == nil || slices.ContainsFunc(o.variants, func(t variant) bool {
			return t.takes(m.Key) && t.tagged(v) && len(t.lacks(all)) == 0
		})
		if taken && !v.Has(m.Key) {
			v.Members = append(slices.Clip(v.Members), m)
		}
	}
	return v
}

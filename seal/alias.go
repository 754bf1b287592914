package seal

import (
	"maps"
	"slices"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// resolveAliases returns v with each alias replaced by the name of its field.
// An alias beside its field, or beside another alias of that field, is a fault.
func (w *walk) resolveAliases(o *object, v jsontree.Value) jsontree.Value {
	if !slices.ContainsFunc(v.Members, func(m jsontree.Member) bool { return w.aliasOf(o, m.Key) != nil }) {
		return v
	}
	givenAs := map[*field]string{}
	for _, m := range v.Members {
		if f := o.byName[m.Key]; f != nil && !f.leftOutBy(m.Value) {
			givenAs[f] = m.Key
		}
	}
	members := make([]jsontree.Member, 0, len(v.Members))
	for _, m := range v.Members {
		f := w.aliasOf(o, m.Key)
		switch other, twice := givenAs[f]; {
		case f == nil:
			members = append(members, m)
		case twice:
			w.faultOf(true, m.Value, duplicateKey, func() string {
				return quote(m.Key) + " and " + quote(other) + " are two names for one field; give only " + quote(f.name)
			})
		default:
			w.repaired(m.Value, keyAliased, quote(m.Key)+" was read as "+quote(f.name))
			givenAs[f], members = m.Key, append(members, jsontree.Member{Key: f.name, Value: m.Value})
		}
	}
	v.Members = members
	return v
}

// aliasOf returns the field of o that key is an alias of, or nil. A key that has a meaning of its own in o keeps it.
func (w *walk) aliasOf(o *object, key string) *field {
	target, ok := w.aliases[key]
	if !ok || o.byName[key] != nil || o.form.record.key(key) != nil {
		return nil
	}
	f := o.byKey[target]
	if f == nil || o.takesInPlace() && !f.required {
		return nil
	}
	return f
}

// takesInPlace reports whether the keys that the source invites stand among the declared ones, as in JSON text.
func (o *object) takesInPlace() bool { return o.others != nil && o.extras == nil }

// reportAliases must wait until every object has been read.
func (o *Overrides) reportAliases(r *reader) {
	for _, alias := range slices.Sorted(maps.Keys(o.Aliases)) {
		target, declared, matched := o.Aliases[alias], false, false
		for _, f := range r.forms {
			if f.record == nil || f.record.fixed.Has(target) {
				continue
			}
			key := f.record.key(target)
			declared = declared || key != nil
			if key != nil && f.record.key(alias) == nil {
				matched = true
				r.report(override, key.at, "%q is taken for %q.", alias, target)
			}
		}
		switch {
		case !declared:
			r.report(overrideUnmatched, "", "The alias %q stands for %q, but a caller can set no such key.", alias, target)
		case !matched:
			r.report(overrideUnmatched, "", "%q cannot be an alias of %q, since it is declared beside it.", alias, target)
		}
	}
}

package seal

import (
	"slices"

	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/internal/suggest"
)

var (
	// wrapperKeys say only "these are the arguments". A key such as "except" or "filter" says more.
	wrapperKeys = []string{"arguments", "args", "kwargs", "input", "tool_input", "params", "parameters"}
	// nameKeys hold the tool's name where a whole call is repeated as its own arguments.
	nameKeys = []string{"name", "tool", "tool_name"}
)

// unwrap returns the arguments that v holds as text, under a wrapper key, or both. Failing that, it returns v.
func (w *walk) unwrap(root *object, v jsontree.Value, t Tolerance) jsontree.Value {
	v = root.without(w.objectIn(v), t.IgnoreFields)
	members := slices.DeleteFunc(slices.Clone(v.Members), func(m jsontree.Member) bool {
		return root.byName[m.Key] != nil && root.byName[m.Key].leftOutBy(m.Value)
	})
	name := ""
	if i := slices.IndexFunc(members, func(m jsontree.Member) bool {
		return slices.Contains(nameKeys, m.Key) && m.Value.Kind == jsontree.String && slices.Contains(t.ToolNames, m.Value.Text)
	}); i >= 0 {
		name = members[i].Key
		members = slices.Delete(members, i, i+1)
	}
	if len(members) != 1 || !w.isWrapper(root, members[0].Key, t.ToolNames) {
		return v
	}
	wrapper, before := members[0], w.repairs
	w.repaired(wrapper.Value, unwrapped, "the arguments were taken out of "+quote(wrapper.Key))
	inside := w.objectIn(wrapper.Value)
	// A field that is called "name" may have been given the tool's name on purpose.
	if inside.Kind != jsontree.Object || name != "" && root.declares(name) && !inside.Has(name) {
		w.repairs = before
		return v
	}
	return root.without(inside, t.IgnoreFields)
}

// objectIn returns the object that a string spells, or else v.
func (w *walk) objectIn(v jsontree.Value) jsontree.Value {
	if parsed, rule := w.parse(v); parsed.Kind == jsontree.Object {
		w.repaired(v, rule, parsedMessage(parsed, rule))
		return parsed
	}
	return v
}

// isWrapper reports whether key, alone in a call, cannot be an argument itself.
func (w *walk) isWrapper(root *object, key string, toolNames []string) bool {
	if !slices.Contains(wrapperKeys, key) && !slices.Contains(toolNames, key) || root.declares(key) || w.aliasOf(root, key) != nil {
		return false
	}
	// Where the source invites other keys it might be one, unless the call would then lack something.
	return root.others == nil || slices.ContainsFunc(root.fields, func(f *field) bool { return f.required && !f.hasDefault })
}

// declares reports whether o has the key, shown or hidden, in any letter case or separator.
func (o *object) declares(key string) bool {
	_, ok := o.declared[suggest.Fold(key)]
	return ok || o.byName[key] != nil
}

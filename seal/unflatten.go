package seal

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// A step leads to a field of an object or, if it has no name, to an item of a list.
type step struct {
	name  string
	index int
}

// A flatValue was sent under a key that is a path, such as "stops[0].town".
type flatValue struct {
	path  []step
	value jsontree.Value
}

// unflatten returns the members of an object with the keys that are paths
// replaced by the nested values that they spell.
func (w *walk) unflatten(o *object, v jsontree.Value) []jsontree.Member {
	var kept []jsontree.Member
	var flat []flatValue
	ambiguous := false
	for _, m := range v.Members {
		var paths [][]step
		// A key that the source invites may have dots of its own.
		if o.others == nil && strings.ContainsAny(m.Key, ".[") && len(m.Key) <= maxPath && o.byName[m.Key] == nil && o.byKey[m.Key] == nil {
			paths = w.paths(o, "."+m.Key)
		}
		if len(paths) == 0 || len(paths[0]) == 1 {
			kept = append(kept, m)
			continue
		}
		ambiguous = ambiguous || len(paths) > 1 || o.declares(m.Key) || len(paths[0]) >= jsontree.MaxDepth
		flat = append(flat, flatValue{paths[0], m.Value})
		w.repaired(m.Value, pathNested, quote(m.Key)+" was read as a path into "+quote(paths[0][0].name))
	}
	if flat == nil {
		return v.Members
	}
	nested, ok := nest(flat)
	if !ok || ambiguous || slices.ContainsFunc(kept, func(m jsontree.Member) bool { return nested.Has(m.Key) && !o.byName[m.Key].leftOutBy(m.Value) }) {
		w.noSingleReading(v)
	}
	return append(kept, nested.Members...)
}

var indexStep = regexp.MustCompile(`^(?:\[(0|[1-9]\d*)\]|\.(0|[1-9]\d*))`)

// paths returns each way in which rest leads down from n through declared
// objects and lists. There may be several, since a declared name may have a dot.
func (w *walk) paths(n node, rest string) [][]step {
	if rest == "" {
		return [][]step{nil}
	}
	w.work.Spend(1)
	var all [][]step
	add := func(first []step, tails [][]step) {
		for _, tail := range tails {
			w.work.Spend(1 + len(all))
			if path := slices.Concat(first, tail); !slices.ContainsFunc(all, func(other []step) bool { return slices.Equal(other, path) }) {
				all = append(all, path)
			}
		}
	}
	switch n := n.(type) {
	case *choice:
		for _, a := range n.arms {
			if a.form.mapping != nil || a.form.types == anyType {
				return nil // The path does not say where a map's key ends.
			}
			add(nil, w.paths(a.node, rest))
		}
	case *box:
		add([]step{{name: n.key}}, w.paths(n.inside, rest))
	case *list:
		if match := indexStep.FindStringSubmatch(rest); match != nil {
			index, _ := strconv.Atoi(match[1] + match[2]) // One that is too large leaves a gap.
			item := n.items
			if index < len(n.prefix) {
				item = n.prefix[index]
			}
			add([]step{{index: index}}, w.paths(item, rest[len(match[0]):]))
		}
	case *object:
		w.work.Spend(len(n.fields) / 2)
		for _, f := range n.fields {
			for _, prefix := range slices.Compact([]string{"." + f.key, "." + f.name, "[" + f.key + "]", "[" + f.name + "]"}) {
				if tail, ok := strings.CutPrefix(rest, prefix); ok && f.key != "" && (n.others == nil || tail == "") {
					add([]step{{name: f.name}}, w.paths(f.value, tail))
				}
			}
		}
	}
	return all
}

// nest builds the one value that has each of the given ones at its path. It
// fails if two of them clash, or if they leave a gap in a list.
func nest(values []flatValue) (jsontree.Value, bool) {
	var steps []step
	below := map[step][]flatValue{}
	for _, v := range values {
		if len(v.path) == 0 {
			return v.value, len(values) == 1
		}
		if below[v.path[0]] == nil {
			steps = append(steps, v.path[0])
		}
		below[v.path[0]] = append(below[v.path[0]], flatValue{v.path[1:], v.value})
	}
	out := jsontree.Value{Kind: jsontree.Object, Pos: values[0].value.Pos}
	isList := steps[0].name == ""
	if isList {
		out.Kind, out.Items = jsontree.Array, make([]jsontree.Value, len(steps))
	}
	for _, s := range steps {
		child, ok := nest(below[s])
		switch {
		case !ok || isList != (s.name == "") || s.index >= len(steps):
			return out, false
		case isList:
			out.Items[s.index] = child
		default:
			out.Add(s.name, child)
		}
	}
	return out, true
}

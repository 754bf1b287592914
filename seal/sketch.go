package seal

import (
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// sketchLength is how long a sketch may get by going deeper than the first level.
const sketchLength = 240

// sketch outlines what belongs inside JSON text: {name: string, tags?: [string, …]}.
func sketch(n node) string {
	best := sketcher{}.outline(n, 1)
	for depth := 2; len(best) < sketchLength; depth++ {
		deeper := sketcher{}.outline(n, depth)
		if len(deeper) > sketchLength || deeper == best {
			break
		}
		best = deeper
	}
	return best
}

type sketcher struct{ trail []*term }

func (s sketcher) outline(n node, depth int) string {
	switch n := n.(type) {
	case *term:
		if len(s.trail) > 0 && s.trail[0] == n {
			return "(the same again)"
		}
		if n.form.enum == nil && n.form.types != anyType && (depth == 0 || slices.Contains(s.trail, n)) {
			return n.form.types.names()[0]
		}
		return sketcher{append(s.trail, n)}.outline(n.node, depth)
	case *choice:
		var parts []string
		length := 0
		for _, a := range n.arms {
			if length > sketchLength {
				parts = append(parts, "…")
				break
			}
			parts = append(parts, s.outline(a.term, depth))
			length += len(parts[len(parts)-1])
		}
		if n.nullable {
			parts = append(parts, "null")
		}
		return strings.Join(slices.Compact(parts), " | ")
	case *object:
		return s.object(n, depth-1)
	case *mapping:
		if n.free {
			return "object"
		}
		return "{[key]: " + s.outline(n.values, depth-1) + "}"
	case *list:
		var parts []string
		for _, item := range n.prefix {
			parts = append(parts, s.outline(item, depth-1))
		}
		if n.items.sent() != 0 {
			parts = append(parts, s.outline(n.items, depth-1), "…")
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case *leaf:
		if n.form.enum != nil {
			return enumOutline(n.form.enum)
		}
		if n.form.types != anyType {
			return n.form.types.names()[0]
		}
	}
	return "any"
}

func enumOutline(values []jsontree.Value) string {
	var parts []string
	for _, v := range values {
		parts = append(parts, v.String())
	}
	return strings.Join(parts, " | ")
}

func (s sketcher) object(o *object, depth int) string {
	var parts []string
	for _, f := range o.fields {
		colon := "?: "
		if f.required {
			colon = ": "
		}
		parts = append(parts, f.key+colon+s.outline(f.value, depth))
	}
	if o.others != nil {
		parts = append(parts, "…")
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

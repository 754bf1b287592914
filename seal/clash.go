package seal

import (
	"slices"

	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// Two nodes clash if some value could fit both and restore differently, as the
// string "{}" would between a string and JSON text. Every answer here errs
// toward a clash, which only costs a box. A nil choice is one still being
// built, in a recursive schema, of which nothing is known.

// nextToWrap returns an arm to put in a box, or -1 if no two arms clash.
func (b *builder) nextToWrap(arms []arm) int {
	for i, later := range arms {
		if _, ok := later.node.(*leaf); ok && later.form.types != anyType {
			continue // if it clashes, the other is the one to wrap
		}
		for j, other := range arms {
			if i == j || !(&comparison{work: b.work}).clash(later.node, other.node) {
				continue
			}
			// Leave alone what already has a box, or reads naturally.
			if wrapOrder(other.node) > wrapOrder(later.node) || wrapOrder(other.node) == wrapOrder(later.node) && j > i {
				return j
			}
			return i
		}
	}
	return -1
}

func wrapOrder(n node) int {
	switch n.(type) {
	case *box:
		return 0
	case *leaf:
		return 1
	case *text, *pairs:
		return 3
	default:
		return 2
	}
}

type comparison struct {
	work *budget.Work
	seen map[[2]node]bool
}

// again reports whether the pair is already being compared, in which case it adds nothing.
func (c *comparison) again(a, b node) bool {
	if c.seen == nil {
		c.seen = map[[2]node]bool{}
	}
	seen := c.seen[[2]node{a, b}]
	c.seen[[2]node{a, b}] = true
	return seen
}

func (c *comparison) clash(a, b node) bool {
	if a == b || !a.sent().meets(b.sent()) {
		return false
	}
	x, _ := a.(*object)
	y, _ := b.(*object)
	if x != nil && y != nil && (x.excludes(y) || y.excludes(x)) {
		return false
	}
	if _, isText := a.(*text); isText && wrapOrder(b) == wrapOrder(a) {
		return false // both are parsed alike
	}
	c.work.Spend(1)
	if c.again(a, b) {
		return false
	}
	if wrapOrder(a) > wrapOrder(b) {
		a, b = b, a
	}
	switch a := a.(type) {
	case *leaf:
		if _, ok := b.(*text); ok && a.form.enum != nil {
			return slices.ContainsFunc(a.form.enum, func(v jsontree.Value) bool { _, err := v.ParseText(); return err == nil })
		}
	case *pairs:
		if b, ok := b.(*pairs); ok {
			return c.choices(a.values, b.values)
		}
	case *list:
		if b, ok := b.(*list); ok && len(a.prefix)+len(b.prefix) == 0 {
			return c.choices(a.items, b.items)
		}
	case *box:
		switch b := b.(type) {
		case *box:
			return a.key == b.key && c.choices(a.inside, b.inside)
		case *object:
			return b.byName[a.key] != nil
		}
	case *object:
		if b, ok := b.(*object); ok {
			return c.objects(a, b)
		}
	}
	return c.changes(a) || c.changes(b)
}

func (c *comparison) choices(a, b *choice) bool {
	if a == nil || b == nil {
		return true
	}
	return slices.ContainsFunc(a.arms, func(x arm) bool {
		return slices.ContainsFunc(b.arms, func(y arm) bool { return c.clash(x.node, y.node) })
	})
}

func (c *comparison) objects(a, b *object) bool {
	return slices.ContainsFunc(a.fields, func(x *field) bool {
		y := b.byName[x.name]
		if y == nil {
			return false // a value that fits both does not have it
		}
		return x.key != y.key || (x == a.extras) != (y == b.extras) || c.choices(x.value, y.value) ||
			x.nullIsAbsent && y.keepsNull() || y.nullIsAbsent && x.keepsNull()
	})
}

// excludes reports whether o requires something that other refuses.
func (o *object) excludes(other *object) bool {
	return slices.ContainsFunc(o.fields, func(f *field) bool {
		twin := other.byName[f.name]
		switch {
		case !f.required:
			return false
		case twin == nil:
			return true
		case f.tag != nil && twin.tag != nil:
			return !slices.ContainsFunc(f.literals, twin.tag.has)
		default:
			return f.value != nil && twin.value != nil && !f.sent().meets(twin.sent())
		}
	})
}

// changes reports whether restoring might alter a value that fits n.
func (c *comparison) changes(n node) bool {
	c.work.Spend(1)
	if c.again(n, nil) {
		return false
	}
	inside := func(choice *choice) bool {
		return choice == nil || slices.ContainsFunc(choice.arms, func(a arm) bool { return c.changes(a.node) })
	}
	switch n := n.(type) {
	case *leaf:
		return false
	case *mapping:
		return inside(n.values)
	case *list:
		return inside(n.items) || slices.ContainsFunc(n.prefix, inside)
	case *object:
		return n.extras != nil || slices.ContainsFunc(n.fields, func(f *field) bool { return f.name != f.key || f.nullIsAbsent || inside(f.value) })
	default:
		return true
	}
}

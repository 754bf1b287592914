package seal

import (
	"math"

	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// A node is one way of writing a value in a contract. Each kind has a file,
// with its schema, its way back and its encoding side by side.
type node interface {
	// schema writes what is advertised, and reports how that differs from the source.
	schema(w *writer) draft
	// restore takes a value as the contract has it to the source's shape, and encode back.
	// After a fault they return their best guess, so that the rest can still be checked.
	restore(w *walk, v jsontree.Value) jsontree.Value
	encode(w *walk, v jsontree.Value) jsontree.Value
	// sent returns the types that a caller may send for it, and expected says that in words.
	sent() typeSet
	expected() string
}

// A term is the node for a form. Positions that share the form share the term.
type term struct {
	node
	form  *form
	notes []fact

	uses      int
	depth     int // the objects around it where it was built
	height    int // how deep its objects nest
	weight    int // roughly its bytes, were it inlined
	building  bool
	recursive bool
}

// A plan is how much a contract gives up to stay within its profile's limits.
type plan struct {
	depth     int // objects below this depth become JSON text
	recursion bool
	// sharedUnions writes a recursive union as one definition, so that its arms
	// stand side by side and do not count as nested in each other.
	sharedUnions bool
	repeat       int // without $ref, a definition heavier than this is shown only once
	enum         int // an enum longer than this goes into words
}

// A builder turns shapes into nodes for one profile.
type builder struct {
	*reader
	profile *profile
	plan    plan
	work    *budget.Work
	plain   *builder // for what is inside JSON text

	terms     map[placed]*term
	deepest   int // of the objects made since the current term began
	weight    int
	recursive bool
}

// A placed form is one that had to be cut to fit at a depth. At depth 0 it is whole.
type placed struct {
	form  *form
	depth int
}

const (
	unlimited = math.MaxInt32 / 4
	// cut is the height of a term that the depth limit has cut, which fits nowhere else.
	cut = 2 * unlimited
)

var plainPlan = plan{depth: unlimited, recursion: true}

func newBuilder(r *reader, p *profile, plan plan, plain *builder, work *budget.Work) *builder {
	b := &builder{reader: r, profile: p, plan: plan, plain: plain, work: work, terms: map[placed]*term{}}
	if plain == nil {
		b.plain = b
	}
	return b
}

func (b *builder) isPlain() bool { return b.profile == plain }

// term returns the term for a form that stands inside depth objects.
func (b *builder) term(f *form, depth int) *term {
	b.work.Spend(1)
	t := b.terms[placed{f, 0}]
	if t != nil && t.building {
		if !b.plan.recursion {
			return b.textTerm(f, "it is recursive")
		}
		t.uses, t.recursive, b.recursive = t.uses+1, true, true
		return t
	}
	if t == nil || depth+t.height > b.plan.depth {
		if t = b.terms[placed{f, depth}]; t == nil {
			return b.build(f, depth)
		}
	}
	if !b.profile.keywords["$ref"] {
		if t.weight > b.plan.repeat && t.height > 0 {
			return b.textTerm(f, "a copy in every place would make the contract too large")
		}
		b.weight += t.weight
	}
	t.uses++
	b.deepest = max(b.deepest, depth+t.height)
	return t
}

func (b *builder) build(f *form, depth int) *term {
	t := &term{form: f, notes: f.notes, depth: depth, uses: 1, building: true}
	whole, deepest, weight := b.terms[placed{f, 0}], b.deepest, b.weight
	b.terms[placed{f, 0}], b.deepest = t, depth
	b.weight += weigh(f)

	// Each sets t.node before it builds what is inside, where t may be met again.
	switch {
	case f.record != nil:
		b.object(t, depth)
	case f.mapping != nil:
		b.mapping(t, depth)
	case f.list != nil:
		b.list(t, depth)
	case f.types.meets(containerType) && !b.profile.native:
		t.node = b.text(f, "the profile has no way to describe it")
	default:
		t.node = &leaf{form: f, allowed: valueSetOf(f.enum)}
	}

	t.height, t.weight, t.building = min(b.deepest-depth, cut), b.weight-weight, false
	b.deepest = max(b.deepest, deepest)
	if depth+t.height > b.plan.depth {
		b.terms[placed{f, 0}], b.terms[placed{f, depth}] = whole, t
	}
	return t
}

// enter reports whether one more object fits inside depth others, and counts it.
func (b *builder) enter(depth int) bool {
	if depth >= b.plan.depth {
		b.deepest = depth + cut
		return false
	}
	b.deepest = max(b.deepest, depth+1)
	return true
}

const tooDeep = "it is nested deeper than the profile's limits allow"

// weigh estimates the bytes that a form takes, without what is inside it.
func weigh(f *form) int {
	weight := 20 + 15*len(f.facts) + weighNotes(f.notes)
	for _, v := range f.enum {
		weight += len(v.Text) + 3
	}
	return weight
}

func weighNotes(notes []fact) int {
	weight := 0
	for _, note := range notes {
		weight += len(note.name) + len(note.value.Text) + 6
	}
	return weight
}

package seal

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/internal/budget"
	"github.com/mcpgate/mcpgate/internal/jsontree"
)

const (
	// deepestCopy is the depth limit of a profile that has none, but has no $ref either.
	deepestCopy = 24
	// Without $ref, copies of definitions may make a contract inlineFactor times
	// as large as its source, or inlineFloor bytes if that is more.
	inlineFactor = 4
	inlineFloor  = 64 << 10
	// attemptSteps, and one more for each byte of the source, are what one plan may cost.
	attemptSteps = 50_000
)

// fit builds and writes the contract, giving up as little as the profile's limits allow.
func fit(r *reader, arguments branch, p *profile, sourceBytes int) (*object, *writer, error) {
	room := max(inlineFloor, inlineFactor*sourceBytes)
	plan := plan{depth: cmp.Or(p.maxDepth, unlimited), recursion: p.recursion, repeat: room, enum: math.MaxInt}
	plan.sharedUnions = p.recursion && p.maxDepth > 0
	if !p.keywords["$ref"] {
		plan.depth = deepestCopy
	}
	inText := newBuilder(r, plain, plainPlan, nil, &r.work)
	for {
		b := newBuilder(r, p, plan, inText, &budget.Work{Limit: attemptSteps + sourceBytes, Advice: r.work.Advice})
		top, w := b.attempt(arguments, room)
		var size extent
		if w != nil {
			size.add(w.schema)
		}
		tooLong := over(size.characters, p.maxCharacters)
		switch {
		case top == nil: // many definitions refer to each other, and each depth needs its own cut of them
			plan.depth = min(plan.depth, deepestCopy) / 2
		case w == nil:
			plan.repeat /= 2
		case b.recursive && p.maxDepth > 0 && nestsDeeper(w.schema, p.maxDepth):
			// Cutting each arm at the limit comes first, and giving up recursion last.
			plan.recursion, plan.sharedUnions = plan.sharedUnions, false
		case over(size.enumValues, p.maxEnumValues):
			plan.enum = size.longestEnumWithin(p.maxEnumValues)
		case tooLong && size.enumCharacters > size.characters/2:
			plan.enum = size.longestEnumWithin(size.enumValues * 3 / 4)
		case !tooLong && !over(size.properties, p.maxProperties):
			root, _ := top.node.(*object)
			return root, w, nil
		case plan.depth > 1:
			plan.depth--
		default:
			return nil, nil, fmt.Errorf("its %d top-level properties are past the profile's limits (%d properties, %d characters of names); use the exact profile",
				size.properties, p.maxProperties, p.maxCharacters)
		}
	}
}

// attempt carries out the builder's plan. It returns no term if that took too
// much work, and no writer if the copies came to more than room.
func (b *builder) attempt(arguments branch, room int) (top *term, w *writer) {
	defer budget.Catch(func(err error) {
		if budget.IsInternal(err) || b.work.Spent <= b.work.Limit || b.plan.depth <= 1 {
			panic(err) // a smaller plan would not help
		}
		top, w = nil, nil
	})
	top = b.term(arguments.form, 0)
	if !b.profile.keywords["$ref"] && b.weight > room && b.plan.repeat > 0 {
		return top, nil
	}
	return top, write(top, arguments.notes, b)
}

func over(n, limit int) bool { return limit > 0 && n > limit }

// An extent is the size of a written schema, in the terms of providers' limits.
type extent struct {
	properties, characters, enumValues, enumCharacters int
	enums                                              []int // the length of each
}

// longestEnumWithin returns the length up to which enums can be kept, with at most limit values in all.
func (e *extent) longestEnumWithin(limit int) int {
	for _, n := range slices.Sorted(slices.Values(e.enums)) {
		if limit -= n; limit < 0 {
			return n - 1
		}
	}
	return math.MaxInt
}

func (e *extent) add(schema jsontree.Value) {
	for _, m := range schema.Members {
		switch m.Key {
		case "properties", "$defs":
			if m.Key == "properties" {
				e.properties += len(m.Value.Members)
			}
			for _, child := range m.Value.Members {
				e.characters += len(child.Key)
				e.add(child.Value)
			}
		case "items":
			e.add(m.Value)
		case "anyOf":
			for _, branch := range m.Value.Items {
				e.add(branch)
			}
		case "const":
			e.addEnum([]jsontree.Value{m.Value})
		case "enum":
			e.addEnum(m.Value.Items)
		}
	}
}

func (e *extent) addEnum(values []jsontree.Value) {
	e.enums = append(e.enums, len(values))
	e.enumValues += len(values)
	e.characters += characters(values)
	e.enumCharacters += characters(values)
}

func characters(values []jsontree.Value) int {
	n := 0
	for _, v := range values {
		n += len(v.Text)
	}
	return n
}

// nestsDeeper reports whether some path through a recursive schema, entering
// each definition once, passes more than limit objects. When there are too
// many paths to try, it says that one does.
func nestsDeeper(root jsontree.Value, limit int) bool {
	defs := root.Member("$defs")
	steps := 0
	var deeper func(schema jsontree.Value, depth int, trail []string) bool
	deeper = func(schema jsontree.Value, depth int, trail []string) bool {
		if steps++; steps > 200_000 {
			return true
		}
		if ref, ok := schema.Get("$ref"); ok {
			name := strings.TrimPrefix(ref.Text, defsPrefix)
			return !slices.Contains(trail, name) && deeper(defs.Member(name), depth, append(trail, name))
		}
		if properties, ok := schema.Get("properties"); ok {
			return depth == limit || slices.ContainsFunc(properties.Members, func(m jsontree.Member) bool { return deeper(m.Value, depth+1, trail) })
		}
		if items, ok := schema.Get("items"); ok {
			return deeper(items, depth, trail)
		}
		return slices.ContainsFunc(schema.Member("anyOf").Items, func(branch jsontree.Value) bool { return deeper(branch, depth, trail) })
	}
	return deeper(root, 0, nil)
}

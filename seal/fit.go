package seal

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

const (
	// deepestContract is the depth limit where a profile has none. It leaves a
	// call room within the parser's limit.
	deepestContract = 32
	// Without $ref, copies of definitions may make a contract inlineFactor times
	// as large as its source, or inlineFloor bytes if that is more.
	inlineFactor = 4
	inlineFloor  = 64 << 10
)

// fit builds and writes the contract, giving up as little as the profile's limits allow.
func fit(r *reader, arguments branch, p *profile, sourceBytes int) (node, *writer, error) {
	budget := max(inlineFloor, inlineFactor*sourceBytes)
	plan := plan{depth: cmp.Or(p.maxDepth, deepestContract), recursion: p.recursion, repeat: budget, enum: math.MaxInt}
	inText := newPlainBuilder(r)
	for {
		b := newBuilder(r, p, plan, inText)
		top := b.term(arguments.form, 0)
		if !p.keywords["$ref"] && b.weight > budget && plan.repeat > 0 {
			plan.repeat /= 2
			continue
		}
		w := write(top, arguments.notes, b)
		var size extent
		size.add(w.schema)
		tooLong := over(size.characters, p.maxCharacters)
		switch {
		case b.recursive && p.maxDepth > 0 && nestsDeeper(w.schema, p.maxDepth):
			plan.recursion = false
		case over(size.enumValues, p.maxEnumValues), tooLong && size.enumCharacters > size.characters/2:
			plan.enum = size.longestEnum - 1
		case !tooLong && !over(size.properties, p.maxProperties):
			return top.node, w, nil
		case plan.depth > 1:
			plan.depth--
		default:
			return nil, nil, fmt.Errorf("its %d top-level properties are past the profile's limits (%d properties, %d characters of names); use the exact profile",
				size.properties, p.maxProperties, p.maxCharacters)
		}
	}
}

func over(n, limit int) bool { return limit > 0 && n > limit }

// An extent is the size of a written schema, in the terms of providers' limits.
type extent struct {
	properties, characters                  int
	enumValues, enumCharacters, longestEnum int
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
	e.enumValues += len(values)
	e.longestEnum = max(e.longestEnum, len(values))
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
	defs, _ := root.Get("$defs")
	steps := 0
	var deeper func(schema jsontree.Value, depth int, trail []string) bool
	deeper = func(schema jsontree.Value, depth int, trail []string) bool {
		if steps++; steps > 200_000 {
			return true
		}
		if ref, ok := schema.Get("$ref"); ok {
			name := strings.TrimPrefix(ref.Text, defsPrefix)
			target, _ := defs.Get(name)
			return !slices.Contains(trail, name) && deeper(target, depth, append(trail, name))
		}
		if properties, ok := schema.Get("properties"); ok {
			return depth == limit || slices.ContainsFunc(properties.Members, func(m jsontree.Member) bool { return deeper(m.Value, depth+1, trail) })
		}
		if items, ok := schema.Get("items"); ok {
			return deeper(items, depth, trail)
		}
		branches, _ := schema.Get("anyOf")
		return slices.ContainsFunc(branches.Items, func(branch jsontree.Value) bool { return deeper(branch, depth, trail) })
	}
	return deeper(root, 0, nil)
}

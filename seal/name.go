package seal

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpgate/mcpgate/internal/suggest"
)

// maxName leaves room for a suffix within every profile's limit of 64.
const maxName = 58

var nameBreaks = regexp.MustCompile(`[^a-zA-Z0-9_]+`)

// legalName returns the nearest name that every profile takes.
func legalName(name string) string {
	name = strings.Trim(nameBreaks.ReplaceAllString(name, "_"), "_")
	if name == "" || name[0] <= '9' {
		name = strings.TrimSuffix("field_"+name, "_")
	}
	return name[:min(len(name), maxName)]
}

// unique returns name, numbered if need be, and marks it taken. Names that
// differ only by case or separators count as one, since a model confuses them.
func unique(name string, taken set) string {
	free := name
	for n := 2; taken[suggest.Fold(free)]; n++ {
		free = name + "_" + strconv.Itoa(n)
	}
	taken[suggest.Fold(free)] = true
	return free
}

func (p *profile) takesName(name string, root bool) bool {
	if p.grammar && !fitsGrammar(name) {
		return false
	}
	if p.names == nil || p.rootNamesOnly && !root {
		return true
	}
	return p.names.MatchString(name) && name != "__proto__" // JavaScript clients lose that key
}

// inJavaScriptOrder puts names that are array indexes first, as a JavaScript
// object orders them. OpenAI's SDK wants "required" in the order of "properties".
func inJavaScriptOrder(names []string) []string {
	index := func(name string) uint64 {
		if n, err := strconv.ParseUint(name, 10, 32); err == nil && strconv.FormatUint(n, 10) == name {
			return n
		}
		return math.MaxUint64
	}
	if !slices.ContainsFunc(names, func(name string) bool { return name != "" && name[0] <= '9' }) {
		return names
	}
	return slices.SortedStableFunc(slices.Values(names), func(a, b string) int { return cmp.Compare(index(a), index(b)) })
}

package suggestion

import (
	"maps"
	"slices"
	"strconv"

	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/internal/ledger"
	"github.com/mcpgate/mcpgate/seal"
)

// maxRenamings bounds the replays that are spent on the aliases of one group.
const maxRenamings = 5000

// learnAliases adds the aliases that a group's calls prove. A call proves one if exactly
// one renaming of its unknown keys gives it the digest of the caller's next, successful
// call. A key that is proved to stand for two keys stands for none, and is kept as "".
func (s *search) learnAliases(g *group) {
	if s.aliases[g.tool] == nil {
		s.aliases[g.tool] = map[string]string{}
	}
	known := s.aliases[g.tool]
	r := renamer{replayer: s.current.with(s.ignoring(g)...), remaining: maxRenamings, undeclared: map[[2]string]bool{}}
	for _, call := range g.samples {
		arguments, err := jsontree.Parse(call.arguments)
		if err != nil || call.next == "" {
			continue
		}
		r.call, r.matches = call, nil
		r.try(arguments, nil)
		if r.remaining <= 0 {
			return // The search was cut short, so its match may not be the only one.
		}
		if len(r.matches) != 1 {
			continue
		}
		for _, n := range r.matches[0] {
			if other, ok := known[n.from]; ok && other != n.to {
				n.to = ""
			}
			known[n.from] = n.to
		}
	}
}

// aliasChanges returns the proven aliases of a tool's that the file does not have.
func (s *search) aliasChanges(t *tool, listedAs string) (changes []Change) {
	own := s.current.override(t).Schema
	for _, from := range slices.Sorted(maps.Keys(s.aliases[listedAs])) {
		if to := s.aliases[listedAs][from]; to != "" && (own == nil || own.Aliases[from] == "") {
			changes = append(changes, t.change(Alias, jsontree.Str(to), "aliases", from))
		}
	}
	return changes
}

// A renaming gives a key another name in the object at a path, whatever the indexes in that path.
type renaming struct {
	object   []string
	from, to string
}

// A renamer searches the renamings of one call's unknown keys, depth first.
type renamer struct {
	*replayer
	call       sample
	matches    [][]renaming
	remaining  int
	undeclared map[[2]string]bool // by the path of an unknown key: the names that are unknown there too
}

func (r *renamer) check(arguments jsontree.Value, mode seal.Mismatch) (digest string, violations []ledger.Violation) {
	r.remaining--
	call := r.call
	call.arguments = arguments.Append(nil)
	forwarded, err := r.replayAs(call, call.Profile, mode)
	if err != nil {
		return "", violationsOf(err)
	}
	return ledger.Digest(forwarded), nil
}

// try goes on from the renamings made so far. It returns false if the last gave a name that is unknown too.
func (r *renamer) try(arguments jsontree.Value, made []renaming) bool {
	_, violations := r.check(arguments, seal.MismatchReject)
	var next []string
	for _, v := range violations {
		steps := jsontree.Split(v.Path)
		if v.Rule != unknownKey || len(steps) == 0 {
			continue
		}
		if n := len(made) - 1; n >= 0 && slices.Equal(steps, append(slices.Clip(made[n].object), made[n].to)) {
			return false
		}
		if value, ok := arguments.At(steps...); next == nil && ok && value.Kind != jsontree.Null {
			next = steps
		}
	}
	if next == nil {
		if len(made) > 0 && r.matchesNext(arguments, made) {
			r.matches = append(r.matches, slices.Clone(made))
		}
		return true
	}
	path, from := next[:len(next)-1], next[len(next)-1]
	object, _ := arguments.At(path...)
	place := ""
	for _, step := range next {
		place = jsontree.Join(place, step)
	}
	for _, to := range r.tools[r.call.Tool].declaredKeys() {
		key := [2]string{anyIndex(place), to}
		if r.remaining > 0 && !object.Has(to) && !r.undeclared[key] && !r.try(renamed(arguments, path, from, to), append(made, renaming{path, from, to})) {
			// Under an earlier renaming, the name may be unknown only for that choice.
			r.undeclared[key] = !slices.ContainsFunc(made, func(n renaming) bool { return len(n.object) < len(path) })
		}
	}
	return true
}

// matchesNext also demands that each renamed value arrives. One that is dropped as empty would match under any name.
func (r *renamer) matchesNext(arguments jsontree.Value, made []renaming) bool {
	if digest, _ := r.check(arguments, seal.MismatchRepair); digest != r.call.next {
		return false
	}
	return !slices.ContainsFunc(made, func(n renaming) bool {
		digest, _ := r.check(renamed(arguments, n.object, n.to, ""), seal.MismatchRepair)
		return digest == r.call.next
	})
}

// renamed returns a copy of v in which the key has another name, or is gone if that is empty.
func renamed(v jsontree.Value, path []string, from, to string) jsontree.Value {
	if len(path) == 0 {
		if v.Has(to) {
			return v
		}
		v.Members = slices.Clone(v.Members)
		if i := slices.IndexFunc(v.Members, func(m jsontree.Member) bool { return m.Key == from }); i >= 0 && to == "" {
			v.Members = slices.Delete(v.Members, i, i+1)
		} else if i >= 0 {
			v.Members[i].Key = to
		}
		return v
	}
	v.Items, v.Members = slices.Clone(v.Items), slices.Clone(v.Members)
	if _, err := strconv.Atoi(path[0]); err == nil {
		for i, item := range v.Items {
			v.Items[i] = renamed(item, path[1:], from, to)
		}
	}
	for i, m := range v.Members {
		if m.Key == path[0] {
			v.Members[i].Value = renamed(m.Value, path[1:], from, to)
		}
	}
	return v
}

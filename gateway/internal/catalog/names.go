package catalog

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

const (
	maxNameBytes = 64
	// maxStemBytes leaves room for an underscore and eight digits of a hash.
	maxStemBytes = maxNameBytes - 9
)

// assignNames gives each entry a name that every client takes. A name depends
// only on its own tool and on those that clash with it. An entry that would take
// a reserved name, such as that of an edit tool, gets a suffix.
func assignNames(entries []*Entry, reserved ...string) {
	// Between upstreams the configuration's order decides. Within one, the order
	// of its list must not, since some servers shuffle theirs.
	rank := map[*Upstream]int{}
	altered := map[*Entry]int{}
	for _, e := range entries {
		if _, ok := rank[e.Upstream]; !ok {
			rank[e.Upstream] = len(rank)
		}
		e.Name = legalName(e.Upstream.Prefix + e.Tool.Stem())
		if len(e.Name) > maxNameBytes {
			e.Name = e.withSuffix(0)
		}
		if !strings.HasSuffix(e.Name, e.Tool.Stem()) {
			altered[e] = 1
		} else if e.Tool.Override.Rename != "" {
			altered[e] = -1 // The user's choice of a name beats the server's.
		}
	}
	ranked := slices.SortedFunc(slices.Values(entries), func(a, b *Entry) int {
		return cmp.Or(rank[a.Upstream]-rank[b.Upstream], altered[a]-altered[b], strings.Compare(a.Tool.Name, b.Tool.Name))
	})

	taken := make(map[string]bool, len(entries))
	for _, name := range reserved {
		taken[name] = true
	}
	claim := func(e *Entry) bool {
		// One client reads "-" as "_", and aborts if two names are then equal.
		key := strings.ReplaceAll(e.Name, "-", "_")
		free := !taken[key]
		taken[key] = true
		return free
	}
	// Tools that lost a clash go last, so that a made-up name never displaces a tool's own.
	for _, e := range slices.DeleteFunc(ranked, claim) {
		for attempt := 0; !claim(e); attempt++ {
			e.Name = e.withSuffix(attempt)
		}
	}
}

// withSuffix returns a name that ends in a hash of where the tool comes from.
func (e *Entry) withSuffix(attempt int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %d", e.Upstream.Name, e.Tool.Name, attempt))
	return fmt.Sprintf("%.*s_%x", maxStemBytes, legalName(e.Upstream.Prefix+e.Tool.Stem()), sum[:4])
}

// legalName returns name as a letter followed by letters, digits, "_" and "-".
func legalName(name string) string {
	name = strings.Map(func(r rune) rune {
		if isLetter(r) || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name)
	if name != "" && !isLetter(rune(name[0])) {
		return "t_" + name
	}
	return name
}

func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }

// couldOwn reports whether a tool of this upstream could be listed as name, or called so by its app.
func (u *Upstream) couldOwn(name string) bool {
	prefix := legalName(u.Prefix)
	return strings.HasPrefix(name, prefix[:min(len(prefix), maxStemBytes)]) || slices.Contains(u.reservedNames(), name) ||
		u.hasApp() && slices.ContainsFunc(u.Tools, func(t *Tool) bool { return t.Name == name })
}

// Stem is what follows the prefix in the tool's listed name.
func (t *Tool) Stem() string { return cmp.Or(t.Override.Rename, t.Name) }

package gateway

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
// only on its own tool and on those that clash with it.
func assignNames(entries []*entry, reserved ...string) {
	// Between upstreams the configuration's order decides. Within one, the order
	// of its list must not, since some servers shuffle theirs.
	rank := map[*member]int{}
	altered := map[*entry]int{}
	for _, e := range entries {
		if _, ok := rank[e.upstream]; !ok {
			rank[e.upstream] = len(rank)
		}
		if e.name = legal(e.upstream.prefix + e.tool.stem()); len(e.name) > maxNameBytes {
			e.name = e.withSuffix(0)
		}
		if !strings.HasSuffix(e.name, e.tool.stem()) {
			altered[e] = 1
		} else if e.tool.override.Rename != "" {
			altered[e] = -1 // The user's choice of a name beats the server's.
		}
	}
	claimants := slices.SortedFunc(slices.Values(entries), func(a, b *entry) int {
		return cmp.Or(rank[a.upstream]-rank[b.upstream], altered[a]-altered[b], strings.Compare(a.tool.name, b.tool.name))
	})

	taken := make(map[string]bool, len(entries))
	for _, name := range reserved {
		taken[name] = true
	}
	claim := func(e *entry) bool {
		// One client reads "-" as "_", and aborts if two names are then equal.
		key := strings.ReplaceAll(e.name, "-", "_")
		free := !taken[key]
		taken[key] = true
		return free
	}
	// Losers go last, so that a made-up name never displaces a tool's own.
	for _, e := range slices.DeleteFunc(claimants, claim) {
		for attempt := 0; !claim(e); attempt++ {
			e.name = e.withSuffix(attempt)
		}
	}
}

// withSuffix returns a name that ends in a hash of where the tool comes from.
func (e *entry) withSuffix(attempt int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %d", e.upstream.name, e.tool.name, attempt))
	return fmt.Sprintf("%.*s_%x", maxStemBytes, legal(e.upstream.prefix+e.tool.stem()), sum[:4])
}

// legal returns name as a letter followed by letters, digits, "_" and "-".
func legal(name string) string {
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

// couldOwn reports whether a tool of this upstream could be listed as name.
func (m *member) couldOwn(name string) bool {
	prefix := legal(m.prefix)
	return strings.HasPrefix(name, prefix[:min(len(prefix), maxStemBytes)]) || slices.Contains(shapeNames(*m), name)
}

package catalog

import (
	"maps"
	"slices"

	"github.com/mcpgate/mcpgate/upstreams"
)

// maxSessionTools bounds the names that are remembered of a server that keeps making them up.
const maxSessionTools = 2000

// HasNewSessionTools reports whether [Upstream.ReportSession] would learn anything from a listing.
func (u *Upstream) HasNewSessionTools(listing upstreams.Listing) bool {
	return len(u.sessionTools) < maxSessionTools && slices.ContainsFunc(listing.Tools, func(t upstreams.Tool) bool { return !u.sessionTools[t.Name] })
}

// ReportSession takes in what an isolated session's instance lists. Only the names of
// its tools are kept: a definition that one session was given must not reach another.
func (u *Upstream) ReportSession(listing upstreams.Listing) {
	names := make(map[string]bool, len(listing.Tools))
	maps.Copy(names, u.sessionTools)
	for _, t := range listing.Tools {
		if len(names) < maxSessionTools {
			names[t.Name] = true
		}
	}
	u.sessionTools = names
	u.Review()
}

// withSessionTools adds to the shared instance's tools the pinned definitions of those
// that only sessions have listed. [Call.CheckPin] holds each session to them.
func (u *Upstream) withSessionTools(shared []upstreams.Tool) []upstreams.Tool {
	if len(u.sessionTools) == 0 {
		return shared
	}
	missing := maps.Clone(u.sessionTools)
	for _, t := range shared {
		delete(missing, t.Name)
	}
	all := slices.Clone(shared)
	for _, pinned := range u.Pin.Tools {
		if missing[pinned.Name] {
			all = append(all, upstreams.Tool(pinned))
		}
	}
	return all
}

package policy

import (
	"cmp"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// A Limit bounds how often the requests that it matches are made. Unlike rules,
// all the limits that match apply.
type Limit struct {
	// Name identifies it in a refusal. The default is its place, as "limits[0]".
	Name string
	Match
	// Calls may be made at once, and their allowance comes back evenly over Period.
	Calls  int
	Period time.Duration
	// Per says what has an allowance of its own. The default is PerCallerAndTool.
	Per Scope
}

// A Scope says which requests share an allowance. All the resources of an
// upstream count as one tool, since a caller can make up any number of URIs.
type Scope string

// The scopes.
const (
	PerCallerAndTool Scope = "caller-and-tool"
	PerCaller        Scope = "caller"
	PerTool          Scope = "tool"
)

func (c *checker) limit(path string, l Limit) {
	if l.Calls < 1 || l.Period <= 0 {
		c.errorf(path, "a limit needs a rate of at least one call in some time, such as 10/m")
	}
	if per := cmp.Or(l.Per, PerCallerAndTool); per != PerCallerAndTool && per != PerCaller && per != PerTool {
		c.errorf(path+".per", "unknown value %q; choose from %s, %s, %s", per, PerCallerAndTool, PerCaller, PerTool)
	}
}

// A Meter counts requests against limits. It is separate from the policy, so
// that an unchanged limit keeps its counts across a reload. The zero Meter is
// ready, and safe for concurrent use.
type Meter struct {
	mu      sync.Mutex
	buckets map[bucket]*rate.Limiter
	pruneAt int
}

type bucket struct {
	limit  string
	calls  int
	period time.Duration
	caller string
	target Target
}

// Take counts one use of each target, if the caller's limits have room for all
// of them. Otherwise it counts nothing, and returns the limit with the longest
// wait. If the targets alone are more than that limit holds, no wait is enough.
func (m *Meter) Take(now time.Time, v *View, targets ...Target) (limit string, wait time.Duration) {
	wanted := v.buckets(targets)
	if len(wanted) == 0 {
		return "", 0
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.prune(now)
	for b, n := range wanted {
		if m.buckets[b] == nil {
			m.buckets[b] = rate.NewLimiter(rate.Limit(float64(b.calls)/b.period.Seconds()), b.calls)
		}
		missing := float64(n) - m.buckets[b].TokensAt(now)
		if needed := time.Duration(missing * float64(b.period) / float64(b.calls)); needed > wait {
			limit, wait = b.limit, needed
		}
	}
	if wait == 0 {
		for b, n := range wanted {
			m.buckets[b].ReserveN(now, n)
		}
	}
	return limit, wait
}

// prune drops full buckets, which are the same as new ones, whenever the number of
// buckets has doubled.
func (m *Meter) prune(now time.Time) {
	if m.buckets == nil {
		m.buckets = map[bucket]*rate.Limiter{}
	}
	if len(m.buckets) > m.pruneAt {
		maps.DeleteFunc(m.buckets, func(b bucket, l *rate.Limiter) bool { return l.TokensAt(now) >= float64(b.calls) })
		m.pruneAt = 2 * len(m.buckets)
	}
}

// buckets says how much the targets would take from each bucket.
func (v *View) buckets(targets []Target) map[bucket]int {
	if v == nil || len(v.limits) == 0 {
		return nil
	}
	wanted := map[bucket]int{}
	for _, target := range targets {
		variants := target.variants()
		for _, l := range v.limits {
			if l.covers(variants[0]) == coversAll || l.covers(variants[len(variants)-1]) == coversAll {
				wanted[l.bucket(v.caller, target)]++
			}
		}
	}
	return wanted
}

func (l *Limit) bucket(caller Caller, target Target) bucket {
	b := bucket{limit: l.Name, calls: l.Calls, period: l.Period}
	if l.Per != PerTool {
		b.caller = caller.Name
	}
	if l.Per != PerCaller {
		b.target = Target{Kind: target.Kind, Upstream: target.Upstream}
		if target.Kind != Resource {
			b.target.Name = target.Name
		}
	}
	return b
}

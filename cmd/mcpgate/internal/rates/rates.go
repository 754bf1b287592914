// Package rates turns the ledger's counts into rates, and says how far they can
// be trusted.
package rates

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/mcpgate/mcpgate/internal/ledger"
)

const (
	// z95 is how many standard errors hold 95% of a normal distribution.
	z95         = 1.959963984540054
	keysPerRate = 5
)

// A Rate is how often one model, client or tool had arguments that did not fit.
type Rate struct {
	Name     string `json:"name"`
	Calls    int    `json:"calls"`
	Failures int    `json:"failures"`
	Rejected int    `json:"rejected"`
	Repaired int    `json:"repaired"`
	// Rate is from 0 to 1, and Low and High are its Wilson 95% interval.
	Rate      float64 `json:"rate"`
	Low       float64 `json:"rate_low"`
	High      float64 `json:"rate_high"`
	Retried   int     `json:"retried"`
	Recovered int     `json:"recovered"`
	Runs      int     `json:"runs"`
	Invented  []Key   `json:"invented_keys"`
}

// A Key is one that was invented, and in how many calls.
type Key struct {
	Key   string `json:"key"`
	Calls int    `json:"calls"`
}

// Groupings are what [Read] can group by.
func Groupings() []string { return []string{"model", "client", "tool", "caller"} }

// AllGroupings adds the upstream, by which calls cannot be filtered.
func AllGroupings() []string { return append(Groupings(), "upstream") }

// Read returns the rates of one of the [Groupings], the busiest first.
func Read(ctx context.Context, l *ledger.Ledger, f ledger.Filter, by string) ([]Rate, error) {
	tallies, err := l.Calls.Tallies(ctx, f, func(r ledger.Route) string {
		switch by {
		case "client":
			return r.Client
		case "caller":
			return r.Caller
		case "upstream":
			return r.Upstream
		case "tool":
			return r.Tool
		}
		return r.Model
	})
	rates := make([]Rate, len(tallies))
	for i, tally := range tallies {
		rates[i] = of(tally)
	}
	return rates, err
}

func of(t ledger.Tally) Rate {
	r := Rate{
		Name: t.Name, Calls: t.Calls, Failures: t.Rejected + t.Repaired, Rejected: t.Rejected, Repaired: t.Repaired,
		Retried: t.Retried, Recovered: t.Recovered, Runs: t.Runs, Invented: []Key{},
	}
	n := float64(r.Calls)
	r.Rate = float64(r.Failures) / n
	centre := (r.Rate + z95*z95/(2*n)) / (1 + z95*z95/n)
	half := z95 * math.Sqrt(r.Rate*(1-r.Rate)/n+z95*z95/(4*n*n)) / (1 + z95*z95/n)
	// Rounding must not put the rate outside its own interval.
	r.Low, r.High = max(0, min(r.Rate, centre-half)), min(1, max(r.Rate, centre+half))

	for key, calls := range t.Invented {
		r.Invented = append(r.Invented, Key{key, calls})
	}
	slices.SortFunc(r.Invented, func(a, b Key) int { return cmp.Or(cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.Key, b.Key)) })
	r.Invented = r.Invented[:min(len(r.Invented), keysPerRate)]
	return r
}

// Percent gives the rate as people read it.
func (r Rate) Percent() string { return fmt.Sprintf("%.1f%%", 100*r.Rate) }

// Interval gives the ends of the interval, in percent.
func (r Rate) Interval() string { return fmt.Sprintf("%.1f to %.1f", 100*r.Low, 100*r.High) }

// A Comparison says whether two rates differ by more than sampling error.
type Comparison struct {
	A Rate `json:"a"`
	B Rate `json:"b"`
	// StandardErrors is the size of the gap, by the pooled two-proportion test.
	StandardErrors float64 `json:"standard_errors"`
	Significant    bool    `json:"significant"`
}

// Compare tests at the 5% level, both ways.
func Compare(a, b Rate) Comparison {
	c := Comparison{A: a, B: b}
	pooled := float64(a.Failures+b.Failures) / float64(a.Calls+b.Calls)
	if variance := pooled * (1 - pooled) * (1/float64(a.Calls) + 1/float64(b.Calls)); variance > 0 {
		c.StandardErrors = math.Abs(a.Rate-b.Rate) / math.Sqrt(variance)
	}
	// With few calls the normal curve flatters a gap: 0 of 2 against 2 of 2 would pass.
	enough := float64(min(a.Calls, b.Calls))*min(pooled, 1-pooled) >= 5
	c.Significant = c.StandardErrors > z95 && (enough || fisher(a, b) < 0.05)
	return c
}

// fisher is the exact two-sided chance of a split of the failures so uneven.
func fisher(a, b Rate) float64 {
	logChoose := func(n, k int) float64 {
		all, _ := math.Lgamma(float64(n + 1))
		in, _ := math.Lgamma(float64(k + 1))
		out, _ := math.Lgamma(float64(n - k + 1))
		return all - in - out
	}
	failures := a.Failures + b.Failures
	chance := func(k int) float64 {
		return math.Exp(logChoose(a.Calls, k) + logChoose(b.Calls, failures-k) - logChoose(a.Calls+b.Calls, failures))
	}
	p, seen := 0.0, chance(a.Failures)
	for k := max(0, failures-b.Calls); k <= min(failures, a.Calls); k++ {
		if c := chance(k); c <= seen*(1+1e-7) {
			p += c
		}
	}
	return p
}

// Verdict puts the comparison in a sentence or two.
func (c Comparison) Verdict() string {
	gap := fmt.Sprintf("The gap of %.1f points is %.2f standard errors", 100*math.Abs(c.A.Rate-c.B.Rate), c.StandardErrors)
	worse, better := c.A, c.B
	if worse.Rate < better.Rate {
		worse, better = better, worse
	}
	switch {
	case c.Significant:
		return fmt.Sprintf("%s, which exceeds sampling error: %s fails more often than %s.", gap, worse.Name, better.Name)
	case c.StandardErrors > z95:
		return gap + ", but of too few calls to trust, so no finding."
	}
	return gap + ", within sampling error, so no finding."
}

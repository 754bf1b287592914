package rates

import (
	"math"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/internal/ledger"
)

func rate(name string, failures, calls int) Rate {
	return of(ledger.Tally{Name: name, Calls: calls, Rejected: failures / 2, Repaired: failures - failures/2})
}

func TestWilson(t *testing.T) {
	for want, r := range map[string]Rate{
		"9.7% 5.5 to 16.6": rate("", 11, 113), "0.0% 0.0 to 27.8": rate("", 0, 10), "100.0% 20.7 to 100.0": rate("", 1, 1),
	} {
		if got := r.Percent() + " " + r.Interval(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestCompare(t *testing.T) {
	for want, c := range map[string]Comparison{
		"0.68 standard errors, within sampling error, so no finding": Compare(rate("a", 66, 113), rate("b", 71, 113)),
		"0.00 standard errors, within":                               Compare(rate("a", 0, 50), rate("b", 0, 9)),
		"2.00 standard errors, but of too few calls":                 Compare(rate("a", 0, 2), rate("b", 2, 2)),
		"b fails more often than a":                                  Compare(rate("a", 11, 113), rate("b", 30, 113)),
		"a fails more often than b":                                  Compare(rate("a", 9, 113), rate("b", 0, 113)),
	} {
		if !strings.Contains(c.Verdict(), want) || c.Significant != strings.Contains(want, "fails more") {
			t.Errorf("got %q, want %q", c.Verdict(), want)
		}
	}
	// Fisher's own tea-tasting table.
	if p := fisher(rate("", 3, 4), rate("", 1, 4)); math.Abs(p-34.0/70) > 1e-9 {
		t.Errorf("p is %v", p)
	}
}

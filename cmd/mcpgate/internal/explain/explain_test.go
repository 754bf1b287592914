package explain

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/internal/ledger"
)

func TestFaultsFindTheirLines(t *testing.T) {
	s := &Explanation{
		Call: Call{Outcome: ledger.Rejected, Detail: ledger.Detail{
			Reason: ledger.InvalidArguments, Arguments: []byte(`{"a/b":[{"n":9007199254740993}],"x":1,"x":"\u001b[2J"}`),
			Violations: []ledger.Violation{
				{Path: "/a~1b/0/m", Rule: "missing-key"}, {Path: "/a~1b/0/n", Rule: "out-of-range"}, {Path: "/cut/off", Message: "\x1b[2J"},
			},
		}},
		Schema: []byte(`{"properties":{"a/b":{"type":"array","items":{"$ref":"#/$defs/item"}}},
			"$defs":{"item":{"type":"object","required":["m"],"properties":{"m":{"enum":["up",1]},"n":{"anyOf":[{"$ref":"#/$defs/item"},{"type":"null"}]}}}}}`),
	}
	for _, want := range []string{`
  {  <-- [3]
    "a/b": [
      {
        "n": 9007199254740993  <-- [2]
        "m": (missing)  <-- [1]
      }
    ],
    "x": 1,
    "x": "\u001b[2J"
  }
`, `
The contract wanted at /a~1b/0:
  m   "up" | 1
  n?  {m, n} | null
`} {
		if got := s.Text(); !strings.Contains(got, want) || strings.Contains(got, "\x1b") {
			t.Errorf("got %s\nwant it to have %s", got, want)
		}
	}
}

// BenchmarkScale times the same questions of a hundred thousand records and of
// a million, in turns, and fails if the median on the larger is over twice as long.
func BenchmarkScale(b *testing.B) {
	small, large := filled(b, 100_000), filled(b, 1_000_000)
	why := func(reference string) func(*ledger.Ledger) error {
		return func(l *ledger.Ledger) error {
			s, err := Find(b.Context(), l, reference)
			if err == nil && s.Text() == "" {
				err = errors.New("no explanation")
			}
			return err
		}
	}
	page := func(f ledger.Filter) func(*ledger.Ledger) error {
		return func(l *ledger.Ledger) error {
			records, err := l.Calls.List(b.Context(), f, 50)
			if err == nil && len(Calls(records...)) != 50 {
				err = fmt.Errorf("a page of %d", len(records))
			}
			return err
		}
	}
	for _, question := range []struct {
		name string
		ask  func(*ledger.Ledger) error
	}{
		{"why", why("")}, {"why-prefix", why(idOf(50_000)[:10])}, {"why-trace", why(idOf(50_000) + idOf(50_000))},
		{"calls", page(ledger.Filter{})}, {"calls-before", page(ledger.Filter{Before: idOf(500)})},
		{"calls-outcome", page(ledger.Filter{Outcomes: []ledger.Outcome{ledger.Rejected, ledger.Denied}})},
		{"calls-tool", page(ledger.Filter{Tool: "tool-7"})}, {"calls-model", page(ledger.Filter{Model: "model-1"})},
		{"calls-rare-caller", page(ledger.Filter{Caller: "early"})}, {"calls-until", page(ledger.Filter{Until: time.Unix(1000, 0)})},
		{"calls-tool-outcome", page(ledger.Filter{Tool: "tool-7", Outcomes: []ledger.Outcome{ledger.Rejected}})},
	} {
		b.Run(question.name, func(b *testing.B) {
			var took [2][]time.Duration
			for b.Loop() {
				for i, l := range []*ledger.Ledger{small, large} {
					start := time.Now()
					if err := question.ask(l); err != nil {
						b.Fatal(err)
					}
					took[i] = append(took[i], time.Since(start))
				}
			}
			median := func(i int) float64 { return slices.Sorted(slices.Values(took[i]))[len(took[i])/2].Seconds() }
			b.ReportMetric(1000*median(0), "ms/100k")
			b.ReportMetric(1000*median(1), "ms/1M")
			b.ReportMetric(median(1)/median(0), "ratio")
			if median(1) > 2*median(0) {
				b.Errorf("%.1f times as long", median(1)/median(0))
			}
		})
	}
}

func idOf(i int) string { return fmt.Sprintf("%016x", uint64(i)*0x9e3779b97f4a7c15) }

func filled(b *testing.B, records int) *ledger.Ledger {
	l, err := ledger.Open(b.Context(), ledger.Config{Dir: b.TempDir()})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { l.Close() })
	for i := range records {
		r := &ledger.Record{ID: idOf(i), Time: time.Unix(int64(i), 0), Outcome: ledger.OK, Digest: idOf(i) + idOf(i)}
		r.Route = ledger.Route{Caller: ledger.Local, Tool: fmt.Sprint("tool-", i%23), Model: fmt.Sprint("model-", i%3), Contract: "c"}
		if i < 100 {
			r.Caller = "early"
		}
		if i%20 == 0 {
			r.Outcome, r.Reason, r.TraceID, r.Arguments = ledger.Rejected, ledger.InvalidArguments, r.Digest, []byte(`{"dry_run":true}`)
			r.Violations = []ledger.Violation{{Path: "/dry_run", Rule: "unknown-key", Message: "did you mean `dryRun`?"}}
		}
		l.Calls.Append(r)
	}
	l.Calls.Flush()
	return l
}

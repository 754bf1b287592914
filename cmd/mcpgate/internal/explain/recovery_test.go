package explain

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/mcpgate/mcpgate/internal/ledger"
)

func TestRecoveryIsSoughtPastTheCallsThatAreShown(t *testing.T) {
	l, err := ledger.Start(t.Context(), ledger.Config{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	start, calls := time.Now().Add(-time.Hour), 0
	for _, step := range []struct {
		outcome ledger.Outcome
		calls   int
		want    string
	}{
		{ledger.Rejected, 31, "did not recover: its next 30 calls"},
		{ledger.OK, 2, "recovered after 31 more tries, 31s later"},
		{ledger.Rejected, 5, "recovered after 31 more tries, 31s later"},
	} {
		for range step.calls {
			l.Calls.Append(&ledger.Record{ID: fmt.Sprintf("%016x", calls), Time: start.Add(time.Duration(calls) * time.Second), Outcome: step.outcome})
			calls++
		}
		l.Calls.Flush()
		e, err := Find(t.Context(), l, strings.Repeat("0", 16))
		if err != nil {
			t.Fatal(err)
		}
		if got := e.Recovery(); !strings.Contains(got, step.want) || len(e.Later) != maxLater {
			t.Errorf("got %q with %d calls, want %q", got, len(e.Later), step.want)
		}
	}
}

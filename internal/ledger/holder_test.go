package ledger

import (
	"compress/gzip"
	"io"
	"os"
	"strings"
	"testing"
	"time"
)

// The first release wrote this ledger. Two tokens had the name alice in turn, and
// each made a keyed call. The second then had a call rejected.
func TestKeysThatTheFirstReleaseStoredReplayForTheirHolder(t *testing.T) {
	file, err := os.Open("testdata/two-holders.db.gz")
	check(t, err)
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	check(t, err)
	data, err := io.ReadAll(unpacked)
	check(t, err)
	dir := t.TempDir()
	check(t, os.WriteFile(sqlitePath(dir), data, 0o600))
	l, err := Open(t.Context(), Config{Dir: dir, Lease: time.Hour})
	check(t, err)
	defer l.Close()

	tokens, err := l.Tokens.List(t.Context())
	check(t, err)
	records := calls(t, l, Filter{Caller: "alice"})
	if len(tokens) != 2 || tokens[0].Revoked.IsZero() || !tokens[1].Revoked.IsZero() || len(records) != 3 || records[0].Violations[0].Path != "/wiat" {
		t.Fatalf("it has %+v and %+v", tokens, records)
	}
	key := Key{Config: records[0].Config, Caller: "alice", Holder: tokens[1].Hash, Upstream: "bank", Tool: "pay", Value: "second-holder"}
	_, first, err := l.Keys.Claim(t.Context(), key, NewID(), records[1].Digest)
	if err != nil || first == nil || first.ID != records[1].ID || !strings.Contains(string(first.Answer), "paid 2") {
		t.Errorf("its own key gave %+v, %v", first, err)
	}
	key.Value = "first-holder"
	mustClaim(t, l, key, NewID())
}

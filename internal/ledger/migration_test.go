package ledger

import (
	"compress/gzip"
	"io"
	"os"
	"slices"
	"testing"
)

// releasedLedger unpacks a ledger that release 38a8c70 wrote: a call with an
// idempotency key, a rejected call and a token.
func releasedLedger(t *testing.T) (dir string) {
	packed, err := os.Open("testdata/version3.db.gz")
	check(t, err)
	defer packed.Close()
	unpacked, err := gzip.NewReader(packed)
	check(t, err)
	data, err := io.ReadAll(unpacked)
	check(t, err)
	dir = t.TempDir()
	check(t, os.WriteFile(sqlitePath(dir), data, 0o600))
	return dir
}

func TestTheReleasedLedgerOpensWhole(t *testing.T) {
	l, err := Open(t.Context(), Config{Dir: releasedLedger(t)})
	check(t, err)
	defer l.Close()

	records := calls(t, l, Filter{})
	if got := slices.Sorted(slices.Values(ids(records))); !slices.Equal(got, []string{"37f3be5d1536adcc", "3b72c93e28f4a684"}) {
		t.Fatalf("its calls are %v", got)
	}
	keyed := records[slices.IndexFunc(records, func(r Record) bool { return r.Outcome == OK })]
	key := Key{Config: keyed.Config, Caller: Local, Upstream: "notes", Tool: "add", Value: "k1"}
	_, first, err := l.Keys.Claim(t.Context(), key, NewID(), keyed.Digest)
	if err != nil || first == nil || first.ID != keyed.ID || string(first.Answer) != `{"content": [{"type": "text", "text": "added"}]}` {
		t.Errorf("its key has %+v, %v", first, err)
	}
	tokens, err := l.Tokens.List(t.Context())
	if err != nil || len(tokens) != 1 || tokens[0].Name != "ci" || !slices.Equal(tokens[0].Groups, []string{"builders"}) {
		t.Errorf("its tokens are %+v, %v", tokens, err)
	}
	check(t, l.Logins.Put(t.Context(), Login{ID: "a", Body: []byte("body")}))
}

package ledger

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func aKey() Key { return Key{Config: "c", Caller: "me", Upstream: "bank", Tool: "pay", Value: "k"} }

func mustClaim(t *testing.T, l *Ledger, key Key, id string) *Claim {
	t.Helper()
	claim, first, err := l.Keys.Claim(t.Context(), key, id, "digest")
	if claim == nil {
		t.Fatalf("%+v was not free: %+v, %v", key, first, err)
	}
	return claim
}

func wantFirst(t *testing.T, l *Ledger, digest string, state KeyState, answer string) {
	t.Helper()
	claim, first, err := l.Keys.Claim(t.Context(), aKey(), "later", digest)
	if claim != nil || err != nil || first.ID != "first" || first.Digest != "digest" || first.State != state || string(first.Answer) != answer {
		t.Fatalf("got claim %v, first %+v, %v; want %s with %q", claim, first, err, state, answer)
	}
}

func TestOtherArgumentsNeverGetTheKeyNorWait(t *testing.T) {
	l := newTestDB(t).open()
	claim := mustClaim(t, l, aKey(), "first")
	wantFirst(t, l, "other", Running, "")
	check(t, claim.Settle(Answered, []byte(`{}`)))
	wantFirst(t, l, "other", Answered, `{}`)
}

func TestAnAnswerSurvivesARestart(t *testing.T) {
	p := newTestDB(t)
	l := p.open()
	answer := "{\"n\": 9007199254740993, \"bad\":\"\xff\"}"
	check(t, mustClaim(t, l, aKey(), "first").Settle(Answered, []byte(answer)))
	check(t, l.Close())
	wantFirst(t, p.open(), "digest", Answered, answer)
}

func TestEachPartOfTheScopeMakesAnotherKey(t *testing.T) {
	l := newTestDB(t).open()
	mustClaim(t, l, aKey(), "first")
	for _, change := range []func(*Key){
		func(k *Key) { k.Config += "2" }, func(k *Key) { k.Caller += "2" }, func(k *Key) { k.Upstream += "2" },
		func(k *Key) { k.Tool += "2" }, func(k *Key) { k.Thread += "2" }, func(k *Key) { k.Value += "2" },
		func(k *Key) { k.Upstream, k.Tool = "ban", "kpay" },
	} {
		key := aKey()
		change(&key)
		mustClaim(t, l, key, NewID())
	}
}

func TestOneOfAHundredClaimsWinsAcrossProcesses(t *testing.T) {
	p := newTestDB(t)
	processes := []*Ledger{p.open(), p.open(), p.open()}
	var won, replayed atomic.Int32
	var all sync.WaitGroup
	for i := range 100 {
		all.Go(func() {
			claim, first, err := processes[i%3].Keys.Claim(t.Context(), aKey(), NewID(), "digest")
			if claim != nil {
				won.Add(1)
				err = claim.Settle(Answered, []byte("1"))
			} else if err == nil && string(first.Answer) == "1" {
				replayed.Add(1)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if won.Load() != 1 || replayed.Load() != 99 {
		t.Errorf("%d won and %d were replayed", won.Load(), replayed.Load())
	}
}

func TestAWaiterTakesOverAReleasedKey(t *testing.T) {
	p := newTestDB(t)
	claim, other := mustClaim(t, p.open(), aKey(), "first"), p.open()
	got := make(chan *Claim)
	go func() {
		claim, _, _ := other.Keys.Claim(t.Context(), aKey(), "second", "digest")
		got <- claim
	}()
	check(t, claim.Release())
	if <-got == nil {
		t.Error("the key was not free")
	}
}

func TestAWaiterCanGiveUp(t *testing.T) {
	l := newTestDB(t).open()
	mustClaim(t, l, aKey(), "first")
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if claim, _, err := l.Keys.Claim(ctx, aKey(), "second", "digest"); claim != nil || err == nil {
		t.Errorf("got %v, %v", claim, err)
	}
}

func expireKeyLeases(t *testing.T, l *Ledger) {
	_, err := l.db.exec(t.Context(), survivesCrash, "UPDATE idempotency_keys SET lease_until = lease_until - $1, expires = expires - $1", 2*l.db.cfg.Lease.Microseconds())
	check(t, err)
}

func TestAClaimThatWasNeverCommittedEndsWithItsLease(t *testing.T) {
	p := newTestDB(t)
	l, other := p.open(), p.open()
	suspended := mustClaim(t, l, aKey(), "suspended")
	l.Keys.renewLeases(t.Context())
	expireKeyLeases(t, l)
	check(t, mustClaim(t, other, aKey(), "first").Commit())
	if suspended.Commit() == nil {
		t.Error("two calls may be sent with one key")
	}
	check(t, suspended.Release())
	wantFirst(t, l, "other", Running, "")
}

func TestAnExpiredLeaseIsLostUnlessItIsRenewed(t *testing.T) {
	p := newTestDB(t)
	l, other := p.open(), p.open()
	claim := mustClaim(t, l, aKey(), "first")
	check(t, claim.Commit())
	for range 2 {
		expireKeyLeases(t, l)
		wantFirst(t, other, "digest", Lost, "")
		l.Keys.renewLeases(t.Context())
		wantFirst(t, other, "other", Running, "")
	}
	check(t, claim.Settle(Failed, []byte(`{"code":1}`)))
	wantFirst(t, other, "digest", Failed, `{"code":1}`)
}

func TestOnlyItsLifetimeEndsAKey(t *testing.T) {
	p := newTestDB(t)
	p.cfg.MaxBytes, p.cfg.MaxAge = 1, time.Nanosecond
	l := p.open()
	check(t, mustClaim(t, l, aKey(), "first").Settle(Lost, nil))
	check(t, l.db.prune(t.Context(), time.Now().Add(DefaultKeyLifetime-time.Hour)))
	wantFirst(t, l, "digest", Lost, "")
	check(t, l.db.prune(t.Context(), time.Now().Add(DefaultKeyLifetime+time.Hour)))
	check(t, mustClaim(t, l, aKey(), "second").Settle(Answered, []byte("1")))

	// One that has expired is free even before it is pruned.
	_, err := l.db.exec(t.Context(), survivesCrash, "UPDATE idempotency_keys SET expires = 1")
	check(t, err)
	mustClaim(t, l, aKey(), "third")
}

func TestDigest(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{`{"a":1,"b":{"x":[1,2],"y":"é"}}`, `{ "b": {"y":"\u00e9", "x":[1, 2]}, "a": 1 }`, true},
		{`{"n":9007199254740993}`, `{"n":9007199254740992}`, false},
		{`{"n":0.10000000000000000001}`, `{"n":0.1}`, false},
		{`[1,2]`, `[2,1]`, false},
		{`{"a":null}`, `{}`, false},
		{`{"a":1,"a":2}`, `{"a":1,"a":3}`, false},
	} {
		if same := Digest([]byte(c.a)) == Digest([]byte(c.b)); same != c.same {
			t.Errorf("%s and %s: same digest is %v", c.a, c.b, same)
		}
	}
}

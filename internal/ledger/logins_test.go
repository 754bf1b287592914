package ledger

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestOneProcessRenewsALogin(t *testing.T) {
	p, ctx := newTestDB(t), t.Context()
	one, other := p.open().Logins, p.open().Logins
	first := Login{ID: "1", Account: "tickets", Owner: "alice", Body: []byte("first")}
	check(t, one.Put(ctx, first))
	wantLease := func(ls *Logins, l Login, lease time.Duration, want bool, when string) {
		t.Helper()
		if got, err := ls.Lease(ctx, l, lease); got != want || err != nil {
			t.Errorf("%s: got %v, %v", when, got, err)
		}
	}
	wantLease(one, first, -time.Second, true, "at first")
	wantLease(other, first, time.Hour, true, "once its holder has died")
	wantLease(one, first, time.Hour, false, "while another holds it")
	check(t, other.Update(ctx, "1", []byte("second")))
	wantLease(one, first, time.Hour, false, "for tokens that are spent")
	second, err := one.Get(ctx, "tickets", "alice")
	check(t, err)
	wantLease(one, second, time.Hour, true, "for the new tokens")

	check(t, other.Delete(ctx, "1"))
	check(t, one.Update(ctx, "1", []byte("third")))
	if got, err := one.Get(ctx, "tickets", "alice"); got.ID != "" || err != nil {
		t.Errorf("a refresh brought back a deleted login: %+v, %v", got, err)
	}
}

func TestLoginsEndWithTheirToken(t *testing.T) {
	l, ctx := newTestDB(t).open(), t.Context()
	put := func(owner string) {
		check(t, l.Logins.Put(ctx, Login{ID: owner, Account: "tickets", Owner: owner, Caller: owner, Body: []byte("body")}))
	}
	wantCallers := func(want string) {
		t.Helper()
		all, err := l.Logins.List(ctx)
		var got []string
		for _, login := range all {
			got = append(got, login.Caller)
		}
		if strings.Join(got, "") != want || err != nil {
			t.Errorf("the logins are of %q, want %q: %v", got, want, err)
		}
	}
	for _, token := range []Token{{Hash: "a", Name: "a"}, {Hash: "b", Name: "b", Expires: time.Now().Add(time.Hour)}, {Hash: "c", Name: "c"}} {
		check(t, l.Tokens.Add(ctx, token))
		put(token.Hash)
	}
	check(t, l.Tokens.Revoke(ctx, "a"))
	wantCallers("bc")
	put("a") // A sign-in was under way.
	wantCallers("bc")
	check(t, l.db.prune(ctx, time.Now().Add(2*time.Hour)))
	wantCallers("c")
}

func TestACallersNameMayHoldAnyByte(t *testing.T) {
	l, ctx, name := newTestDB(t).open(), t.Context(), "a\x00\xff"
	check(t, l.Logins.Put(ctx, Login{ID: "1", Account: "tickets", Owner: "owner", Caller: name, Body: []byte("body")}))
	if err := l.Tokens.Revoke(ctx, name); !errors.Is(err, ErrNoToken) {
		t.Errorf("revoking got %v", err)
	}
}

package ledger

import (
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestTokensAreKeptForGood(t *testing.T) {
	p := newTestDB(t)
	one, other := p.open(), p.open()
	now := time.UnixMicro(time.Now().UnixMicro())
	expired := Token{Hash: "a", Name: "ci", Created: now.Add(-time.Hour), Expires: now.Add(-time.Minute)}
	current := Token{Hash: "b", Name: "ci", Groups: []string{"build, test", "ü"}, Operator: true, Created: now}
	check(t, one.Tokens.Add(t.Context(), expired))
	check(t, one.Tokens.Add(t.Context(), current))
	tokens, err := other.Tokens.List(t.Context())
	check(t, err)
	expired.Revoked = expired.Expires
	if !reflect.DeepEqual(tokens, []Token{expired, current}) {
		t.Errorf("got %+v", tokens)
	}

	check(t, other.Tokens.Revoke(t.Context(), "ci"))
	if err := other.Tokens.Revoke(t.Context(), "ci"); !errors.Is(err, ErrNoToken) {
		t.Errorf("revoking again gave %v", err)
	}
	if tokens, err = one.Tokens.List(t.Context()); err != nil || len(tokens) != 2 || tokens[1].Revoked.IsZero() {
		t.Errorf("after revoking, got %+v, %v", tokens, err)
	}
}

func TestANameHasOneToken(t *testing.T) {
	p := newTestDB(t)
	var added atomic.Int32
	var adding sync.WaitGroup
	for i, l := range []*Ledger{p.open(), p.open(), p.open(), p.open()} {
		adding.Go(func() {
			if err := l.Tokens.Add(t.Context(), Token{Hash: fmt.Sprint(i), Name: "ci", Created: time.Now()}); err == nil {
				added.Add(1)
			} else if !errors.Is(err, ErrTokenExists) {
				t.Error(err)
			}
		})
	}
	adding.Wait()
	if added.Load() != 1 {
		t.Errorf("the name got %d tokens", added.Load())
	}
}

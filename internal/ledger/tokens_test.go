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
	p := newPlace(t)
	one, other := p.open(), p.open()
	now := time.UnixMicro(time.Now().UnixMicro())
	expired := Token{Hash: "a", Name: "ci", Created: now.Add(-time.Hour), Expires: now.Add(-time.Minute)}
	current := Token{Hash: "b", Name: "ci", Groups: []string{"build, test", "ü"}, Operator: true, Created: now}
	check(t, one.AddToken(t.Context(), expired))
	check(t, one.AddToken(t.Context(), current))
	tokens, err := other.Tokens(t.Context())
	check(t, err)
	if expired.Revoked = expired.Expires; !reflect.DeepEqual(tokens, []Token{expired, current}) {
		t.Errorf("got %+v", tokens)
	}

	check(t, other.RevokeToken(t.Context(), "ci"))
	if err := other.RevokeToken(t.Context(), "ci"); !errors.Is(err, ErrNoToken) {
		t.Errorf("revoking again gave %v", err)
	}
	if tokens, err = one.Tokens(t.Context()); err != nil || len(tokens) != 2 || tokens[1].Revoked.IsZero() {
		t.Errorf("after revoking, got %+v, %v", tokens, err)
	}
}

func TestANameHasOneToken(t *testing.T) {
	p := newPlace(t)
	var added atomic.Int32
	var adding sync.WaitGroup
	for i, l := range []*Ledger{p.open(), p.open(), p.open(), p.open()} {
		adding.Go(func() {
			if err := l.AddToken(t.Context(), Token{Hash: fmt.Sprint(i), Name: "ci", Created: time.Now()}); err == nil {
				added.Add(1)
			} else if !errors.Is(err, ErrTokenExists) {
				t.Error(err)
			}
		})
	}
	if adding.Wait(); added.Load() != 1 {
		t.Errorf("the name got %d tokens", added.Load())
	}
}

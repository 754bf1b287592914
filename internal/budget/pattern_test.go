package budget

import (
	"strings"
	"testing"
)

func TestLinearMatchIgnoresTheClock(t *testing.T) {
	base64, err := CompilePattern(`^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$`)
	if err != nil {
		t.Fatal(err)
	}
	late := &Work{backtracking: 2 * backtrackingTime}
	text := strings.Repeat("QUJD", 10_000)
	if !base64.Matches(text, late) || base64.Matches(text+"!", late) || late.backtracking != 2*backtrackingTime {
		t.Errorf("the verdict is wrong, or its time was counted: %v", late.backtracking)
	}
}

func TestBacktrackingPastItsTimeIsNoVerdict(t *testing.T) {
	lookahead, err := CompilePattern(`^(?=a)`)
	if err != nil {
		t.Fatal(err)
	}
	defer Catch(func(err error) {
		if !IsInternal(err) {
			t.Errorf("got %#v", err)
		}
	})
	t.Errorf("it answered %t", lookahead.Matches("a", &Work{backtracking: backtrackingTime}))
}

package budget

import (
	"errors"
	"strings"
	"testing"
)

// catchTwice passes what it catches on to a second Catch, as sealing does.
func catchTwice(task func()) (err error) {
	defer Catch(func(caught error) { err = caught })
	defer Catch(func(caught error) { panic(caught) })
	task()
	return nil
}

func buggyTask() { panic("a bug") }

func TestOnlyExhaustedWorkIsAnAbort(t *testing.T) {
	if err := catchTwice(func() { (&Work{Limit: 1}).Spend(1) }); err != nil {
		t.Errorf("within the limit, got %v", err)
	}
	err := catchTwice(func() { (&Work{Limit: 1}).Spend(2) })
	if _, ok := errors.AsType[Abort](err); !ok || IsInternal(err) {
		t.Errorf("past the limit, got %#v", err)
	}
	err = catchTwice(buggyTask)
	internal, ok := errors.AsType[*InternalError](err)
	if !ok || internal.Value != "a bug" || !strings.Contains(string(internal.Stack), "buggyTask") {
		t.Errorf("after another panic, got %#v", err)
	}
}

package seal

import (
	"errors"
	"testing"

	"github.com/mcpgate/mcpgate/internal/budget"
)

func TestAPanicIsAnInternalErrorAndNoRejection(t *testing.T) {
	broken, err := seal([]byte(`{"type":"object"}`), Options{Overrides: new(Overrides)})
	if err != nil {
		t.Fatal(err)
	}
	broken.source = nil // Validation will dereference it.
	for name, contract := range map[string]*Contract{
		"while checking":      {reseal: func() (*sealed, error) { return broken, nil }},
		"while sealing again": {reseal: func() (*sealed, error) { return nil, &budget.InternalError{Value: "a bug"} }},
	} {
		_, checkErr := contract.Check(nil)
		_, encodeErr := contract.Encode(nil)
		_, _, repairErr := contract.Repair(nil, Tolerance{OnMismatch: MismatchForgive})
		for _, err := range []error{checkErr, encodeErr, repairErr} {
			if _, rejected := errors.AsType[*Rejection](err); rejected || !budget.IsInternal(err) {
				t.Errorf("%s: got %#v", name, err)
			}
		}
	}
}

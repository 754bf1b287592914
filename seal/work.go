package seal

import (
	"fmt"
	"time"
)

// Unions make both sealing and checking exponential at worst, so each counts
// its steps and gives up past a limit.
const (
	sealingSteps = 2_000_000

	// A call may take baseSteps, plus stepsPerByte for each of its bytes, up to maxSteps.
	baseSteps    = 50_000
	stepsPerByte = 4
	maxSteps     = 1_000_000
)

// work is what one seal, or one stage of a check, has spent and may spend.
type work struct {
	spent, limit int
	matching     time.Duration // in slow patterns
	advice       string
}

func workFor(bytes int) work {
	return work{limit: min(baseSteps+stepsPerByte*bytes, maxSteps), advice: "send less, or nest it less deeply"}
}

func (w *work) spend(steps int) {
	if w.spent += steps; w.spent > w.limit {
		panic(abort(fmt.Sprintf("it takes more than %d steps to work through; %s", w.limit, w.advice)))
	}
}

// An abort unwinds work that has run out. It is a panic because it must also
// cross the validation library, which has no other way to stop.
type abort string

func (a abort) Error() string { return string(a) }

// catch, deferred, hands a panic to handle. One that is no abort is a bug here
// or in a library; it too must cost only its own tool or call.
func catch(handle func(abort)) {
	switch r := recover().(type) {
	case nil:
	case abort:
		handle(r)
	default:
		handle(abort(fmt.Sprintf("internal error, please report it: %v", r)))
	}
}

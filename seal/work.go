package seal

import "github.com/mcpgate/mcpgate/internal/budget"

// Unions without tags make both sealing and checking exponential at worst, so each counts
// its steps and gives up past a limit. A step is one value against one subschema.
const (
	sealingSteps = 2_000_000

	// A call may take baseSteps, plus stepsPerByte for each of its bytes, up to maxSteps.
	baseSteps    = 50_000
	stepsPerByte = 4
	maxSteps     = 2_000_000
)

func workFor(bytes int) budget.Work {
	return budget.Work{Limit: min(baseSteps+stepsPerByte*bytes, maxSteps), Advice: "send less, or nest it less deeply"}
}

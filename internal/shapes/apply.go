package shapes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// ErrUnanswered wraps the error of a step that was sent, and so may have taken effect.
var ErrUnanswered = errors.New("no answer came")

var errChanged = errors.New("it changed after it was read; if two paths of this edit lead to one file, use only one of them")

// An Outcome is how far a plan got.
type Outcome struct {
	// Done counts the steps that were made.
	Done int
	// Err is why the next one was not, or nil if all were.
	Err error

	plan *Plan
}

// Apply calls send with the index of each step, and stops at the first that
// fails. It undoes nothing, since undoing could fail as well.
func (p *Plan) Apply(ctx context.Context, send func(context.Context, int) (json.RawMessage, error)) Outcome {
	for i, step := range p.Steps {
		err := p.recheck(ctx, step)
		if err == nil {
			_, err = content(send(ctx, i))
			if errors.Is(err, errNoResult) {
				err = fmt.Errorf("%w: %w", ErrUnanswered, err)
			}
		}
		if err != nil {
			return Outcome{Done: i, Err: err, plan: p}
		}
	}
	return Outcome{Done: len(p.Steps), plan: p}
}

func (p *Plan) recheck(ctx context.Context, step Step) error {
	if step.expect == nil {
		return nil
	}
	found, err := p.reader.read(ctx, step.Path)
	if err != nil {
		// The error is not wrapped: an unanswered read must not pass for an unanswered step.
		return errors.New("it could not be read again: " + err.Error())
	}
	if found != *step.expect {
		return errChanged
	}
	return nil
}

// Result is the answer to the call. It says what became of every step, in
// words for the model and in _meta for programs.
func (o Outcome) Result() json.RawMessage {
	var lines []string
	if o.Err != nil {
		lines = append(lines, fmt.Sprintf("The edit stopped after %d of %s.", o.Done, plural(len(o.plan.Steps), "step")))
	}
	steps := make([]json.RawMessage, len(o.plan.Steps))
	for i, step := range o.plan.Steps {
		status, line := o.describeStep(i, step)
		fields := wire.Object{{Key: "action", Value: wire.String(step.action)}, {Key: "path", Value: wire.String(step.Path)}}
		if step.to != "" {
			fields = fields.With("to", wire.String(step.to))
		}
		lines, steps[i] = append(lines, line), fields.With("status", wire.String(status)).JSON()
	}
	text := cmp.Or(o.plan.shown, strings.Join(lines, "\n"), "Nothing changed: the text is already as the edit would leave it.")
	return fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}],"isError":%t,"_meta":{"mcpgate/edit":{"steps":%s}}}`,
		wire.String(text), o.Err != nil, wire.Array(steps...))
}

func (o Outcome) describeStep(i int, step Step) (status, line string) {
	what := strings.ReplaceAll(step.action, "_", " ") + " " + step.Path
	if step.to != "" {
		what += " to " + step.to
	}
	switch {
	case i < o.Done:
		return "done", "Done: " + what
	case i > o.Done:
		return "skipped", "Not tried: " + what
	case errors.Is(o.Err, ErrUnanswered):
		return "unknown", fmt.Sprintf("May or may not be done, so check before you go on: %s: %.500v", what, o.Err)
	default:
		return "failed", fmt.Sprintf("Failed: %s: %.500v", what, o.Err)
	}
}

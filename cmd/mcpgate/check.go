package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/provider"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/seal"
)

type checkFlags struct {
	viewFlags
	json bool
}

func newCheck() *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Judge recorded calls, without running any",
		Long: `Judge recorded calls as the gateway would, without running any.

Each line of FILE, or of standard input, holds an MCP call, an Anthropic tool_use
block, an OpenAI tool call, a Gemini functionCall, or a whole response with some.
The exit code is 1 if a call fails or a line cannot be read.`,
		Example: `  mcpgate check --model claude-opus-5 responses.jsonl
  mcpgate check --as ci calls.jsonl
  mcpgate check --tools tools.json --on-mismatch repair < calls.jsonl`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return errors.New("check takes one FILE of calls; name a file of tools with --tools")
			}
			return nil
		},
		RunE: f.run,
	}
	cmd.Flags().BoolVar(&f.json, "json", false, "write every verdict and the totals as JSON")
	f.add(cmd, "on_mismatch", "ignore_fields")
	return cmd
}

// The verdicts.
const (
	verdictOK          = "ok"
	verdictRepaired    = "repaired"
	verdictAsk         = "ask"
	verdictRejected    = "rejected"
	verdictUnknownTool = "unknown_tool"
	verdictDenied      = "denied"
	verdictBadLine     = "bad_line"
)

// A verdict is on one call, or on a line that could not be read.
type verdict struct {
	Line       int              `json:"line"`
	Name       string           `json:"name,omitzero"`
	Verdict    string           `json:"verdict"`
	Rule       string           `json:"rule,omitzero"`      // the policy's
	Arguments  jsontext.Value   `json:"arguments,omitzero"` // as they would be forwarded
	Repairs    []seal.Repair    `json:"repairs,omitempty"`
	Violations []seal.Violation `json:"violations,omitempty"`
	Message    string           `json:"message,omitzero"`
}

type checkReport struct {
	Profile    seal.Profile  `json:"profile"`
	OnMismatch seal.Mismatch `json:"on_mismatch"`
	Verdicts   []verdict     `json:"verdicts"`
	Calls      int           `json:"calls"`
	Repaired   int           `json:"repaired"`
	Denied     int           `json:"denied"`
	Failures   int           `json:"format_failures"`
	Rate       float64       `json:"format_failure_rate"`
	BadLines   int           `json:"bad_lines"`

	failed bool
}

func (f *checkFlags) run(cmd *cobra.Command, args []string) error {
	in, err := input(cmd, append(args, "-")[0])
	if err != nil {
		return err
	}
	defer in.Close()
	ctx, stop := untilStopped(cmd)
	defer stop()
	v, err := f.open(ctx, cmd, "")
	if err != nil {
		return err
	}
	defer v.Close()

	r := checkReport{Profile: v.row.Profile, OnMismatch: v.row.OnMismatch}
	number := 0
	for line, err := range userfile.Lines(until(ctx, in)) {
		number++
		verdicts, err := judgeLine(ctx, v, line, err)
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		for _, verdict := range verdicts {
			verdict.Line = number
			if r.count(verdict); f.json {
				r.Verdicts = append(r.Verdicts, verdict)
			} else {
				verdict.print(cmd.OutOrStdout())
			}
		}
	}
	if f.json {
		err = printJSON(cmd.OutOrStdout(), r)
	} else {
		r.print(cmd.OutOrStdout())
	}
	switch {
	case err != nil:
		return err
	case r.failed:
		return errFinding
	case r.Calls == 0:
		return errors.New("the input holds no calls, so nothing was checked")
	}
	return nil
}

// until ends a stream with ctx, so that an interrupt ends a wait for input. A
// read of a terminal cannot be called off, and is left to end with the program.
func until(ctx context.Context, in io.Reader) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(context.Cause(ctx)) })
	go func() {
		_, err := io.Copy(w, in)
		w.CloseWithError(err)
	}()
	return r
}

// judgeLine returns an error only if no further line could be judged either.
func judgeLine(ctx context.Context, v *view, line []byte, unreadable error) ([]verdict, error) {
	var calls []provider.Call
	if unreadable == nil && len(line) > 0 {
		calls, unreadable = provider.Calls(line)
	}
	var verdicts []verdict
	for _, call := range calls {
		verdict, err := judge(ctx, v, call)
		if err != nil {
			return nil, err
		}
		verdicts = append(verdicts, verdict)
	}
	if unreadable != nil {
		verdicts = append(verdicts, verdict{Verdict: verdictBadLine, Message: unreadable.Error()})
	}
	return verdicts, context.Cause(ctx)
}

func judge(ctx context.Context, v *view, call provider.Call) (verdict, error) {
	checked, err := v.CheckCall(ctx, v.caller, gateway.Call{Name: call.Name, Arguments: call.Arguments})
	out := verdict{Name: call.Name, Verdict: verdictOK, Rule: checked.Rule, Arguments: jsontext.Value(checked.Arguments), Repairs: checked.Repairs}
	rejection, rejected := errors.AsType[*seal.Rejection](err)
	denial, denied := errors.AsType[*gateway.Denial](err)
	switch {
	case denied:
		out.Verdict, out.Rule, out.Message = verdictDenied, denial.Rule, denial.Message
	case rejected && rejection.Violations[0].Rule == "unapproved":
		out.Verdict, out.Message = verdictDenied, "the tool has changed since it was approved; see `mcpgate diff`"
	case rejected:
		out.Verdict, out.Violations = verdictRejected, rejection.Violations
		if rejection.Omitted > 0 {
			out.Message = fmt.Sprintf("and %d more", rejection.Omitted)
		}
	case errors.Is(err, gateway.ErrUnknownTool):
		out.Verdict, out.Message = verdictUnknownTool, err.Error()
	case err != nil:
		return out, err
	case checked.Ask:
		out.Verdict = verdictAsk
	case len(checked.Repairs) > 0:
		out.Verdict = verdictRepaired
	}
	return out, nil
}

func (r *checkReport) count(v verdict) {
	r.failed = r.failed || v.Verdict != verdictOK && v.Verdict != verdictRepaired && v.Verdict != verdictAsk
	switch v.Verdict {
	case verdictBadLine:
		r.BadLines++
		return
	case verdictRepaired, verdictAsk:
		r.Repaired += min(len(v.Repairs), 1)
	case verdictDenied:
		r.Denied++
	case verdictRejected, verdictUnknownTool:
		r.Failures++
	}
	r.Calls++
	r.Rate = float64(r.Failures) / float64(r.Calls)
}

func (v verdict) print(w io.Writer) {
	if v.Name == "" {
		say(w, "line %d: %s: %s", v.Line, v.Verdict, v.Message)
		return
	}
	rule := ""
	if v.Rule != "" {
		rule = " [" + v.Rule + "]"
	}
	say(w, "line %d: %s %.128s%s", v.Line, v.Verdict, v.Name, rule)
	for _, repair := range v.Repairs {
		say(w, "  %s: %s [%s]", cmp.Or(repair.Path, "(arguments)"), repair.Message, repair.Rule)
	}
	for _, violation := range v.Violations {
		say(w, "  %s: %s [%s]", cmp.Or(violation.Path, "(arguments)"), violation.Message, violation.Rule)
	}
	if v.Message != "" {
		say(w, "  %s", v.Message)
	}
}

func (r *checkReport) print(w io.Writer) {
	fmt.Fprintf(w, "\nFormat failures: %d of %s (%.1f%%), under the %s profile.\n", r.Failures, counted(r.Calls, "call"), 100*r.Rate, r.Profile)
	if r.Repaired > 0 {
		say(w, "Passed only after repair: %d.", r.Repaired)
	}
	if r.Denied > 0 {
		say(w, "Denied, which is no fault of format: %d.", r.Denied)
	}
	if r.BadLines > 0 {
		say(w, "Lines that could not be read: %d.", r.BadLines)
	}
}

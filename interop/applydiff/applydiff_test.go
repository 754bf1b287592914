// Package applydiff compares our reading of V4A diffs with that of applyDiff,
// from OpenAI's Agents SDK.
//
// The two are known to differ in four cases, of which the generated diffs have
// only the first:
//   - A lone anchor is not in the file, and the hunk matches in several places.
//     applyDiff takes the first, and we refuse.
//   - A diff goes on to another file, or is empty. applyDiff ignores the rest,
//     and we refuse.
//   - A file has mixed line endings. applyDiff ends new lines in "\n", and we end
//     them as the lines that they replace.
//   - The line after a byte order mark is replaced. applyDiff drops the mark, and
//     we keep it.
package applydiff

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/mcpgate/mcpgate/internal/shapes"
)

type sample struct {
	File   string `json:"file"`
	Diff   string `json:"diff"`
	Create bool   `json:"create"`
}

func TestAgreesWithApplyDiff(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(8, 8))}
	samples := make([]sample, 20_000)
	for i := range samples {
		samples[i] = g.sample()
	}
	var same, bothRefuse, guessed int
	for i, want := range askOracle(t, samples) {
		s := samples[i]
		got, err := apply(t.Context(), s, false)
		refusal, refused := errors.AsType[*shapes.Refusal](err)
		switch {
		case err == nil && want != nil && got == *want:
			same++
		case refused && want == nil:
			bothRefuse++
		case refused && refusal.Rule == "several-matches":
			// The first known difference: where an anchor is not in the
			// file, applyDiff takes the first of several matches.
			guessed++
			if !lacksAnAnchor(s) {
				t.Fatalf("%#v: every anchor is in the file, yet: %v", s, err)
			}
		default:
			t.Fatalf("%#v: we give %q, %v; applyDiff gives %s", s, got, err, encode(want))
		}
		if !s.Create {
			if enveloped, err := apply(t.Context(), s, true); enveloped != got || (err != nil) != refused {
				t.Fatalf("%#v: as an operation gives %q; in an envelope %q, %v", s, got, enveloped, err)
			}
		}
	}
	t.Logf("of %d diffs, %d give the same bytes, both refuse %d, and we alone refuse %d", len(samples), same, bothRefuse, guessed)
	if same < len(samples)/2 || bothRefuse < len(samples)/20 {
		t.Error("the generator makes too few diffs of one kind")
	}
}

func lacksAnAnchor(s sample) bool { return strings.Contains(s.Diff, "@@ "+absentLine) }

func askOracle(t *testing.T, samples []sample) []*string {
	t.Helper()
	_, err := os.Stat("node_modules/@openai/agents-core")
	if err == nil {
		_, err = exec.LookPath("node")
	}
	if err != nil {
		stop := t.Skipf
		if os.Getenv("CI") == "true" {
			stop = t.Fatalf
		}
		stop("needs Node 20 or later and `npm ci --prefix interop/applydiff`: %v", err)
	}
	node := exec.CommandContext(t.Context(), "node", "oracle.mjs")
	node.Stdin, node.Stderr = bytes.NewReader(encode(samples)), t.Output()
	output, err := node.Output()
	var answers []*string
	if err := errors.Join(err, json.Unmarshal(output, &answers)); err != nil || len(answers) != len(samples) {
		t.Fatalf("the oracle gave %d answers to %d diffs: %v", len(answers), len(samples), err)
	}
	return answers
}

// apply returns what apply_patch would leave in the sample's file.
func apply(ctx context.Context, s sample, enveloped bool) (string, error) {
	operation := map[string]string{"type": "update_file", "path": "f", "diff": s.Diff}
	read := map[string]any{"content": []any{map[string]string{"type": "text", "text": s.File}}}
	arguments := map[string]any{"operation": operation}
	if s.Create {
		operation["type"] = "create_file"
		read = map[string]any{"content": []any{map[string]string{"type": "text", "text": "ENOENT"}}, "isError": true}
	} else if enveloped {
		arguments = map[string]any{"input": "*** Begin Patch\n*** Update File: f\n" + strings.TrimSuffix(s.Diff, "\n") + "\n*** End Patch"}
	}
	request, err := shapes.ApplyPatch.Parse(encode(arguments))
	if err != nil {
		return "", err
	}
	server := shapes.Server{Write: shapes.Tool{Name: "write", Path: "path", Content: "text"}}
	plan, err := server.Plan(ctx, request, func(context.Context, shapes.Call) (json.RawMessage, error) { return encode(read), nil })
	if err != nil {
		return "", err
	}
	written := struct{ Text string }{s.File}
	for _, step := range plan.Steps {
		err = json.Unmarshal(step.Arguments, &written)
	}
	return written.Text, err
}

func encode(value any) []byte {
	data, _ := json.Marshal(value) // It is given only strings, maps and lists.
	return data
}

// absentLine is a line that is in no file.
const absentLine = "def elsewhere():"

// A generator makes files of few distinct lines, so that a hunk often has
// several places to go, and diffs with the mistakes that models make.
type generator struct{ *rand.Rand }

func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g generator) pick(from ...string) string { return from[g.IntN(len(from))] }

func (g generator) line() string {
	return g.pick("", "", "  ", "\t") +
		g.pick("", "}", "return x", "x += 1", "def f():", "def g():", "class A:", "- item", "+1", "@@ at", "*** stars", "$& é") +
		g.pick("", "", "", "", " ")
}

func (g generator) text(lines []string) string {
	ending := g.pick("\n", "\n", "\r\n")
	return strings.Join(lines, ending) + g.pick(ending, ending, "")
}

func (g generator) sample() sample {
	lines := make([]string, g.IntN(25))
	for i := range lines {
		lines[i] = g.line()
	}
	if g.oneIn(15) {
		for i := range lines {
			lines[i] = "+" + lines[i]
		}
		if len(lines) > 1 && g.oneIn(5) {
			lines[0] = g.pick("", " x", "-x")
		}
		return sample{Diff: g.text(lines), Create: true}
	}
	var hunks [][]string
	backwards := g.oneIn(15)
	for at := 0; len(hunks) == 0 || at < len(lines) && !g.oneIn(3); {
		from := at + g.IntN(len(lines)-at+1)
		at = min(from+g.IntN(6), len(lines))
		hunks = append(hunks, g.hunk(lines, from, at, len(hunks) == 0 && !backwards))
	}
	if backwards {
		slices.Reverse(hunks)
	}
	return sample{File: g.text(lines), Diff: g.text(slices.Concat(hunks...))}
}

// hunk changes lines[from:to].
func (g generator) hunk(lines []string, from, to int, first bool) []string {
	var hunk []string
	switch {
	case g.oneIn(25):
		hunk = []string{"@@ " + absentLine}
	case from > 0 && g.oneIn(2):
		inner := g.IntN(from)
		if inner > 0 && g.oneIn(4) {
			hunk = []string{"@@ " + g.misquote(lines[g.IntN(inner)])}
		}
		hunk = append(hunk, "@@ "+g.misquote(lines[inner]))
	case !first || g.oneIn(2):
		hunk = []string{"@@"}
	}
	for _, line := range lines[from:to] {
		if g.oneIn(4) {
			hunk = append(hunk, "+"+g.line())
		}
		if line = g.pick(" ", " ", "-") + g.misquote(line); line == " " && g.oneIn(2) {
			line = ""
		}
		hunk = append(hunk, line)
	}
	if from == to || hunk[len(hunk)-1] == "" || g.oneIn(3) {
		hunk = append(hunk, "+"+g.line())
	}
	switch {
	case g.oneIn(60):
		hunk = append(hunk, g.pick("no prefix", "*** Oops", "@@oops"))
	case to == len(lines) && g.oneIn(2), g.oneIn(40):
		hunk = append(hunk, "*** End of File")
	}
	return hunk
}

func (g generator) misquote(line string) string {
	switch g.IntN(60) {
	case 0, 1:
		return strings.TrimSpace(line)
	case 2, 3:
		return line + " "
	case 4:
		return absentLine
	}
	return line
}

package main

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/approval"
)

func TestOnboardingPage(t *testing.T) {
	page := readFile(t, repository+"/docs/guides/onboarding.md")
	commands := regexp.MustCompile("```sh\n(mcpgate .*)\n```").FindAllStringSubmatch(page, -1)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/onboarding",
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// step runs the page's next command; negated, it wants there to be none.
			"step": func(ts *testscript.TestScript, negated bool, _ []string) {
				if negated != (len(commands) == 0) {
					ts.Fatalf("the page has %d more commands", len(commands))
				}
				if !negated {
					words := regexp.MustCompile(`'[^']*'|\S+`).FindAllString(commands[0][1], -1)
					for i := range words {
						words[i] = strings.Trim(words[i], "'")
						if rest, ok := strings.CutPrefix(words[i], "~/"); ok {
							words[i] = filepath.Join(ts.Getenv("HOME"), rest)
						}
					}
					commands = commands[1:]
					ts.Check(ts.Exec(words[0], words[1:]...))
				}
			},
			// shown wants the warnings that the page quotes to be in the last output.
			"shown": func(ts *testscript.TestScript, _ bool, _ []string) {
				if !strings.Contains(ts.ReadFile("stdout"), regexp.MustCompile("(?s)```text\n(Warnings\n.*?)```").FindStringSubmatch(page)[1]) {
					ts.Fatalf("the page shows other output")
				}
			},
		},
	})
}

// Each older server of the corpus is pinned, then replaced by its successor.
func TestRealDriftCanBeReviewed(t *testing.T) {
	corpus := filepath.Join(repository, "..", "shared", "corpus")
	older, _ := filepath.Glob(filepath.Join(corpus, "older", "*.json"))
	if len(older) == 0 {
		t.Skip("there is no corpus in ../shared/corpus")
	}
	for _, before := range older {
		t.Run(filepath.Base(before), func(t *testing.T) {
			name, _, _ := strings.Cut(filepath.Base(before), "-")
			after, dir := filepath.Join(corpus, "servers", name+".json"), t.TempDir()
			run := func(tools string, want int, args ...string) string {
				if err := os.WriteFile(filepath.Join(dir, "tools.json"), []byte(readFile(t, tools)), 0o600); err != nil {
					t.Fatal(err)
				}
				cmd := exec.Command("mcpgate", args...)
				cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
				out, err := cmd.Output()
				if exit, _ := errors.AsType[*exec.ExitError](err); cmd.ProcessState.ExitCode() != want {
					t.Fatalf("%s: %v\n%s%s", args, err, out, exit)
				}
				return string(out)
			}
			run(before, 0, "add", name, "--yes", "--", "replay")
			run(before, 0, "diff")

			var report approval.Report
			if err := json.Unmarshal([]byte(run(after, 1, "diff", "--json")), &report); err != nil || len(report.Upstreams[0].Drift) == 0 {
				t.Fatalf("got %+v, %v", report, err)
			}
			text := run(after, 1, "diff")
			t.Log(text)
			for _, drift := range report.Upstreams[0].Drift {
				if !strings.Contains(text, "  tool "+drift.Name+"\n") {
					t.Errorf("the text leaves out %s", drift.Name)
				}
				for _, change := range drift.Changes {
					if change.Path == "" && change.Rule != "added" && change.Rule != "removed" {
						t.Errorf("%s: a change is not traced to its place: %s", drift.Name, change.Rule)
					}
				}
			}
			run(after, 0, "approve", "--yes")
			run(after, 0, "diff")
		})
	}
}

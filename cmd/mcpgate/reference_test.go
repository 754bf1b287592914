package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
)

var update = flag.Bool("update", false, "rewrite docs/reference/commands.md")

// topics gives the commands that each page of the manual says more about.
var topics = map[string][]string{
	"../guides/onboarding.md": {"status", "call", "add", "remove"},
	"../install.md":           {"completion", "version"},
	"authentication.md":       {"token"},
	"callers.md":              {"logins"},
	"clients.md":              {"import", "connect"},
	"configuration.md":        {"schema"},
	"console.md":              {"console", "demo"},
	"ledger.md":               {"why", "calls", "stats"},
	"lint.md":                 {"seal", "lint", "encode"},
	"lock.md":                 {"approve", "diff"},
	"login.md":                {"login", "logout"},
	"models.md":               {"models"},
	"providers.md":            {"export", "check", "probe"},
	"search.md":               {"search"},
	"serving.md":              {"serve"},
	"suggest.md":              {"suggest"},
}

func TestReferenceOfCommandsIsCurrent(t *testing.T) {
	const path = repository + "/docs/reference/commands.md"
	t.Setenv("HOME", t.TempDir()) // It differs in each run, so a page that shows it is never current.
	page := commandsPage(t, newRoot())
	if *update {
		if err := os.WriteFile(path, []byte(page), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if strings.ReplaceAll(readFile(t, path), "\r\n", "\n") != page {
		t.Error("docs/reference/commands.md is stale; run go test ./cmd/mcpgate -run Reference -update")
	}
}

func commandsPage(t *testing.T, root *cobra.Command) string {
	var index, body strings.Builder
	shared := sharedFlags(root)
	for _, group := range append(root.Groups(), &cobra.Group{Title: "Other"}) {
		title := strings.TrimSuffix(group.Title, ":")
		fmt.Fprintf(&body, "\n## %s\n", title)
		var links []string
		for _, cmd := range root.Commands() {
			if cmd.GroupID != group.ID || !cmd.IsAvailableCommand() {
				continue
			}
			for _, leaf := range leaves(cmd) {
				name := commandName(leaf)
				links = append(links, fmt.Sprintf("[`%s`](#%s)", name, strings.ReplaceAll(name, " ", "-")))
				body.WriteString(commandSection(leaf, topicOf(t, cmd.Name()), shared))
			}
		}
		fmt.Fprintf(&index, "- %s: %s\n", title, strings.Join(links, ", "))
	}
	_, exitCodes, _ := strings.Cut(root.Long, "\n\n")
	return "<!-- Generated from the commands' help by: go test ./cmd/mcpgate -run Reference -update -->\n\n" +
		"# Commands\n\nLook up a command here, or with `mcpgate COMMAND --help`.\n\n" + index.String() +
		"\n" + markdown(exitCodes) + "\n" + body.String() + sharedSection(shared)
}

func topicOf(t *testing.T, command string) string {
	for page, commands := range topics {
		if slices.Contains(commands, command) {
			return page
		}
	}
	t.Errorf("%s is not in topics; add it under the page that says more about it", command)
	return ""
}

// leaves returns the commands that get a section. The shells under completion are cobra's, and all alike.
func leaves(cmd *cobra.Command) []*cobra.Command {
	if !cmd.HasAvailableSubCommands() || cmd.Name() == "completion" {
		return []*cobra.Command{cmd}
	}
	var all []*cobra.Command
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() {
			all = append(all, leaves(child)...)
		}
	}
	return all
}

func commandName(cmd *cobra.Command) string {
	return strings.TrimPrefix(cmd.CommandPath(), "mcpgate ")
}

func commandSection(cmd *cobra.Command, topic string, shared map[flagRow][]string) string {
	var b strings.Builder
	text := cmp.Or(cmd.Long, cmd.Short+".")
	if cmd.Name() == "completion" { // Its long help is cobra's.
		text = cmd.Short + "."
	}
	fmt.Fprintf(&b, "\n### %s\n\n", commandName(cmd))
	if cmd.Use != cmd.Name() {
		fmt.Fprintf(&b, "`%s %s`\n\n", cmd.Parent().CommandPath(), cmd.Use)
	}
	fmt.Fprintf(&b, "%s [More](%s).\n", markdown(text), topic)
	if example, _, _ := strings.Cut(strings.TrimSpace(cmd.Example), "\n"); example != cmd.CommandPath() {
		fmt.Fprintf(&b, "\n```sh\n%s\n```\n", example)
	}

	var own, others []string
	for _, row := range flagRows(cmd) {
		if isSetting(row.name) || shared[row] != nil {
			others = append(others, "`--"+row.name+"`")
		} else {
			own = append(own, fmt.Sprintf("- `%s`: %s\n", row.syntax, row.help))
		}
	}
	if others != nil {
		own = append(own, "- [Shared](#shared-flags): "+strings.Join(others, ", ")+"\n")
	}
	if own != nil {
		b.WriteString("\n" + strings.Join(own, ""))
	}
	return b.String()
}

// A flagRow is a flag as the page shows it. Commands share a flag if their rows are equal.
type flagRow struct{ name, syntax, help string }

func flagRows(cmd *cobra.Command) []flagRow {
	var rows []flagRow
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		value, help := pflag.UnquoteUsage(f)
		row := flagRow{f.Name, strings.TrimSpace("--" + f.Name + " " + value), markdown(help)}
		if f.Shorthand != "" {
			row.syntax = "-" + f.Shorthand + ", " + row.syntax
		}
		if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, f.DefValue) {
			row.help += " (default `" + f.DefValue + "`)"
		}
		rows = append(rows, row)
	})
	return rows
}

func isSetting(flagName string) bool {
	_, ok := config.Choices()[flagName]
	return ok
}

// sharedFlags returns the flags that three commands or more have, each with those commands.
// The flags of settings are left to settings.md.
func sharedFlags(root *cobra.Command) map[flagRow][]string {
	commands := map[flagRow][]string{}
	for _, cmd := range leaves(root) {
		for _, row := range flagRows(cmd) {
			commands[row] = append(commands[row], "`"+commandName(cmd)+"`")
		}
	}
	for row, names := range commands {
		if len(names) < 3 || isSetting(row.name) {
			delete(commands, row)
		}
	}
	return commands
}

func sharedSection(shared map[flagRow][]string) string {
	meanings := map[string]int{}
	for row := range shared {
		meanings[row.name]++
	}
	var lines []string
	for row, commands := range shared {
		where := ""
		if meanings[row.name] > 1 {
			where = ", in " + strings.Join(commands, ", ")
		}
		lines = append(lines, fmt.Sprintf("- `%s`%s: %s\n", row.syntax, where, row.help))
	}
	slices.Sort(lines)
	return "\n## Shared flags\n\nA shared flag that is not listed here sets the [setting](settings.md) of its name: `--state-dir` sets `state_dir`.\n\n" +
		strings.Join(lines, "")
}

// markdown unwraps the lines of a help text, and puts its flags and variables in code spans.
func markdown(help string) string {
	help = regexp.MustCompile(`(\S)\n(\S)`).ReplaceAllString(help, "$1 $2")
	help = regexp.MustCompile(`"mcpgate [^"]*"|--[a-z][a-z-]*|\$\{\w+\}|\w+__\w*`).ReplaceAllStringFunc(help, func(code string) string {
		return "`" + strings.Trim(code, `"`) + "`"
	})
	return strings.NewReplacer("<", `\<`, "*", `\*`).Replace(help)
}

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/printable"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/report"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/internal/suggest"
	"github.com/mcpgate/mcpgate/upstreams"
)

// This file has what the commands that start servers to look at them share.

// surveyFlags are the flags of those commands.
type surveyFlags struct {
	timeout time.Duration
	json    bool
}

func (f *surveyFlags) register(cmd *cobra.Command, settings ...string) {
	cmd.Flags().DurationVar(&f.timeout, "timeout", 2*time.Minute, "how long a server may take to list its tools")
	cmd.Flags().BoolVar(&f.json, "json", false, "write the report as JSON")
	config.AddFlags(cmd.Flags(), append(settings, "log_level")...)
}

// configureQuietly is configure for a command that needs a file, and whose own
// output says what the log would.
func configureQuietly(cmd *cobra.Command) (*config.Config, *slog.Logger, error) {
	cfg, log, err := configure(cmd)
	if err != nil {
		return nil, nil, err
	}
	if cfg.File == "" {
		return nil, nil, usagef("there is no mcpgate.yaml in this folder; name a file with --config, or start one with `mcpgate add` or `mcpgate import`")
	}
	if cfg.LogLevel > slog.LevelDebug {
		log = nil
	}
	return cfg, log, nil
}

// chosen returns the upstreams of the given names, or all if there are none.
func chosen(cfg *config.Config, names []string) ([]gateway.Upstream, error) {
	for _, name := range names {
		if _, ok := cfg.Upstream(name); !ok {
			return nil, noSuchUpstream(cfg, name)
		}
	}
	return slices.DeleteFunc(slices.Clone(cfg.Upstreams), func(u gateway.Upstream) bool {
		return len(names) > 0 && !slices.Contains(names, u.Name)
	}), nil
}

func noSuchUpstream(cfg *config.Config, name string) error {
	var names []string
	for _, upstream := range cfg.Upstreams {
		names = append(names, upstream.Name)
	}
	hint := "it has " + strings.Join(names, ", ")
	if meant, ok := suggest.Closest(name, names); ok {
		hint = fmt.Sprintf("did you mean %q?", meant)
	} else if len(names) == 0 {
		hint = "add one with `mcpgate add`"
	}
	return usagef("%s has no enabled upstream named %q; %s", cfg.File, name, hint)
}

// A sighting is what one upstream said when it was asked, with no secret in it.
type sighting struct {
	upstream gateway.Upstream
	revision string
	found    lock.Pin
	err      error
}

// survey starts the upstreams side by side, reads their lists, and stops them.
func (f *surveyFlags) survey(cmd *cobra.Command, all []gateway.Upstream, log *slog.Logger) ([]sighting, error) {
	stopped, stop := untilStopped(cmd)
	defer stop()
	ctx, cancel := context.WithTimeoutCause(stopped, f.timeout,
		fmt.Errorf("no answer within %s; check that it is an MCP server, or raise --timeout", f.timeout))
	defer cancel()
	defer signOfLife(cmd, all)()

	sightings := make([]sighting, len(all))
	var listing sync.WaitGroup
	for i, u := range all {
		s := &sightings[i]
		if s.upstream, s.err = u, u.Err; s.err != nil {
			continue
		}
		listing.Go(func() {
			var said upstreams.Listing
			said, s.err = upstreams.List(ctx, u.Config, log)
			s.revision, s.found = said.Revision, lock.NewPin(said.Tools, said.Prompts, said.Instructions, u.Redactor())
		})
	}
	listing.Wait()
	return sightings, context.Cause(stopped)
}

// signOfLife says on stderr that servers are starting, until it is stopped.
func signOfLife(cmd *cobra.Command, all []gateway.Upstream) (stop func()) {
	names := make([]string, len(all))
	for i, u := range all {
		names[i] = printable.Line(u.Name)
	}
	out, done := cmd.ErrOrStderr(), make(chan struct{})
	if len(all) > 0 {
		fmt.Fprintf(out, "Starting %s...\n", strings.Join(names, ", "))
	}
	every, format, last := 5*time.Second, "still waiting after %s\n", ""
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		every, format, last = time.Second, "\rstill waiting after %s ", "\r"+strings.Repeat(" ", 32)+"\r"
	}
	var ticking sync.WaitGroup
	ticking.Go(func() {
		for start, tick := time.Now(), time.Tick(every); ; {
			select {
			case <-tick:
				fmt.Fprintf(out, format, time.Since(start).Round(time.Second))
			case <-done:
				fmt.Fprint(out, last)
				return
			}
		}
	})
	return func() { close(done); ticking.Wait() }
}

// confirm asks on stderr, so that stdout has only the report.
func confirm(cmd *cobra.Command, question string) error {
	if yes, _ := cmd.Flags().GetBool("yes"); yes {
		return nil
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "\n%s [y/N] ", printable.Line(question))
	line, err := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
	switch answer := strings.ToLower(strings.TrimSpace(line)); {
	case answer == "y", answer == "yes":
		return nil
	case answer == "" && err != nil:
		fmt.Fprintln(cmd.ErrOrStderr())
		return usagef("nobody answered, so nothing was written; in a script, pass --yes")
	}
	return errors.New("nothing was written")
}

// show writes a report: as JSON if the command has --json set, or else as text.
func show(cmd *cobra.Command, value any, text string) (err error) {
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		if text, err = report.Indented(value); err != nil {
			return err
		}
	}
	_, err = io.WriteString(cmd.OutOrStdout(), text)
	return err
}

// conclude follows a report with a remark, which must not spoil JSON.
func conclude(cmd *cobra.Command, format string, args ...any) {
	out := cmd.OutOrStdout()
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		out = cmd.ErrOrStderr()
	}
	fmt.Fprintln(out, printable.Text(fmt.Sprintf(format, args...)))
}

// commandLine spells a command for the user to run next, on the same configuration.
func commandLine(cmd *cobra.Command, words string) string {
	if path, _ := cmd.Flags().GetString("config"); strings.Contains(path, " ") {
		words += ` --config "` + path + `"`
	} else if path != "" {
		words += " --config " + path
	}
	return "`mcpgate " + words + "`"
}

// indented makes a message of several lines, such as one that ends in a
// server's stderr, safe to print under a heading.
func indented(message string) string {
	return strings.ReplaceAll(printable.Text(strings.TrimSpace(message)), "\n", "\n    ")
}

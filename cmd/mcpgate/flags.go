package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/explain"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/offline"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/survey"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/terminal"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/tokens"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/seal"
)

// This file has the flags that several commands share.

// surveyFlags belong to the commands that start servers to read their lists.
type surveyFlags struct{ timeout time.Duration }

func (f *surveyFlags) add(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&f.timeout, "timeout", 2*time.Minute, "how long a server may take to list its tools")
	cmd.Flags().Bool("json", false, "write the report as JSON")
	config.AddFlags(cmd.Flags(), "state_dir", "profile", "formats", "log_level")
}

// survey reads the lists of upstreams, and shows progress on stderr meanwhile.
func (f *surveyFlags) survey(cmd *cobra.Command, all []gateway.Upstream, log *slog.Logger) ([]survey.Result, error) {
	ctx, stop := untilStopped(cmd)
	defer stop()
	defer terminal.Progress(cmd.ErrOrStderr(), survey.Names(all))()
	return survey.Run(ctx, all, f.timeout, log)
}

// viewFlags say whose tools a command looks at, and from where. They describe the caller
// for the policy without a credential.
type viewFlags struct {
	offline.Options
	claims string
}

func (f *viewFlags) add(cmd *cobra.Command, settings ...string) {
	flags := cmd.Flags()
	flags.StringVar(&f.Caller.Model, "model", "", "`id` of the model, which picks its row")
	flags.StringVar(&f.Caller.Client, "client", "", "`name` of the client, which picks its row")
	flags.String("toolset", "", "only the tools of the toolset with this `name`")
	flags.StringVar(&f.ToolsFile, "tools", "", "take the tools from this `file`, instead of the upstreams")
	flags.DurationVar(&f.Timeout, "timeout", time.Minute, "how long the upstreams may take to list their tools")
	flags.StringVar(&f.Caller.Name, "as", "", "apply the policy as to the caller of this `name`, with its token's groups")
	flags.StringSliceVar(&f.Caller.Groups, "group", nil, "a `group` that the caller is in, instead of its token's; may be repeated")
	flags.StringVar(&f.claims, "claims", "", "the claims of the caller's JWT, as a `JSON` object")
	config.AddFlags(flags, append(settings, "state_dir", "profile", "formats", "log_level")...)
}

// open returns the view that the flags describe, which must be closed. If no row
// picks a profile, fallback does, unless it is empty.
func (f *viewFlags) open(ctx context.Context, cmd *cobra.Command, fallback seal.Profile) (*offline.View, error) {
	cfg, log, err := configure(cmd)
	if err != nil {
		return nil, err
	}
	if cfg.LogLevel <= slog.LevelDebug { // Otherwise the view's warnings say what the log would.
		f.Log = log
	}
	f.Caller.Profile, f.Fallback, f.Warnings = profileFlag(cmd, cfg), fallback, cmd.ErrOrStderr()
	if err := f.identify(ctx, cmd, cfg); err != nil {
		return nil, err
	}
	return offline.Open(ctx, cfg, f.Options)
}

// identify fills in the caller's claims and groups. It warns of a name that has no
// token, since the policy would take a misspelt name for another caller.
func (f *viewFlags) identify(ctx context.Context, cmd *cobra.Command, cfg *config.Config) error {
	caller := &f.Caller
	if f.claims != "" {
		caller.Claims = json.RawMessage(f.claims)
		if claims, err := jsontree.Parse(caller.Claims); err != nil || claims.Kind != jsontree.Object {
			return usage.Errorf(`--claims takes a JSON object, such as '{"department": "support"}'`)
		}
	}
	if caller.Name == "" || cmd.Flags().Changed("group") {
		return nil
	}
	all, where, err := tokens.Read(ctx, cfg)
	if err != nil {
		return err
	}
	groups, ok := tokens.Groups(all, caller.Name)
	caller.Groups = groups
	if !ok {
		terminal.Linef(cmd.ErrOrStderr(), "warning: %s has no working token in %s, so is taken to be in no group; name any with --group", caller.Name, where)
	} else if len(groups) > 0 {
		terminal.Linef(cmd.ErrOrStderr(), "The token of %s is in %s.", caller.Name, strings.Join(caller.Groups, ", "))
	}
	return nil
}

// profileFlag is for a command that stands for one caller. There --profile is
// a URL's ?profile=, which outranks every row.
func profileFlag(cmd *cobra.Command, cfg *config.Config) seal.Profile {
	if cmd.Flags().Changed("profile") {
		return cfg.Profile
	}
	return ""
}

func addQueryFlags(flags *pflag.FlagSet, q *explain.Query) {
	flags.StringVar(&q.Tool, "tool", "", "only the tool that callers know by this `name`")
	flags.StringVar(&q.Model, "model", "", "only the model with this `id`, or unknown")
	flags.StringVar(&q.Client, "client", "", "only the client with this `name`, or unknown")
	flags.StringVar(&q.Caller, "caller", "", "only the caller with this `name`")
	flags.StringVar(&q.Since, "since", "", "only from this `time` on: 90m, 7d, 2026-01-31 or 2026-01-31T14:00")
	flags.StringVar(&q.Until, "until", "", "only before this `time`")
}

// addAPIFlag adds --api. Its former name, --format, still works, and is hidden
// because it looks like the unrelated --formats.
func addAPIFlag(flags *pflag.FlagSet, api *string, help string) {
	flags.StringVar(api, "api", "", help)
	flags.StringVar(api, "format", "", help)
	flags.Lookup("format").Hidden = true
}

// hintAtDashes explains an unknown flag that was probably meant for a server's command.
func hintAtDashes(_ *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() != "" {
		return fmt.Errorf("%w; put -- before a server's command", err)
	}
	return err
}

// argCount is [cobra.RangeArgs] with a message that says what the arguments are.
func argCount(least, most int, message string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return errors.New(message)
		}
		return nil
	}
}

// parseHeaders reads the values of --header.
func parseHeaders(lines []string) (map[string]string, error) {
	headers := map[string]string{}
	for _, line := range lines {
		name, value, ok := strings.Cut(line, ":")
		if !ok {
			return nil, usage.Errorf("--header takes a name, a colon and a value, as in 'X-Team: north'")
		}
		headers[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	return headers, nil
}

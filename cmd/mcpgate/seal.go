package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/report"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/survey"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/toollist"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/upstreams"
)

type sealFlags struct {
	url, tool    string
	headers, env []string
	timeout      time.Duration
}

func newSeal() *cobra.Command {
	var f sealFlags
	cmd := &cobra.Command{
		Use:   "seal {FILE | UPSTREAM | --url URL | -- COMMAND...}",
		Short: "Show what sealing does to a server's tools",
		Long: `Show what sealing does to a server's tools. No tool is called.

FILE holds a tools/list answer, a list of tools, one tool or one schema; - is standard
input. UPSTREAM is a name in the configuration; write ./NAME for a file of that name.
The model table is not read. The exit code is 1 if a tool is set aside.`,
		Example: `  mcpgate seal tools.json
  mcpgate seal files --tool edit_file
  mcpgate seal --profile anthropic -- npx -y @modelcontextprotocol/server-memory`,
		Args: f.checkArgs,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.tool, "tool", "", "show the tool with this `name` alone, as a diff of source and contract")
	flags.Bool("json", false, "write every source, contract and change as JSON")
	f.addSourceFlags(cmd)
	return cmd
}

// addSourceFlags adds the flags that lint shares.
func (f *sealFlags) addSourceFlags(cmd *cobra.Command) {
	cmd.SetFlagErrorFunc(hintAtDashes)
	flags := cmd.Flags()
	flags.StringVar(&f.url, "url", "", "read the tools of the streamable HTTP server at this `URL`")
	flags.StringArrayVar(&f.headers, "header", nil, "send `'NAME: VALUE'` to --url; may be repeated")
	flags.StringArrayVar(&f.env, "env", nil, "give COMMAND `NAME[=VALUE]`, by default with your own value; may be repeated")
	flags.DurationVar(&f.timeout, "timeout", time.Minute, "how long a server may take to list its tools")
	config.AddFlags(flags, "profile", "formats", "log_level")
}

func (f *sealFlags) checkArgs(cmd *cobra.Command, args []string) error {
	sources, hasCommand := len(args), false
	if dash := cmd.ArgsLenAtDash(); dash >= 0 && dash < len(args) {
		sources, hasCommand = dash+1, true
	}
	if f.url != "" {
		sources++
	}
	switch {
	case sources != 1:
		return errors.New(cmd.Name() + " needs one source of tools: a FILE, an UPSTREAM, --url URL, or -- COMMAND")
	case len(f.headers) > 0 && f.url == "":
		return errors.New("--header goes with --url")
	case len(f.env) > 0 && !hasCommand:
		return errors.New("--env goes with -- COMMAND")
	}
	return nil
}

// review reads and seals the tools of the source, or the one that --tool names.
func (f *sealFlags) review(cmd *cobra.Command, args []string) (_ *config.Config, review toollist.Review, _ error) {
	cfg, log, err := configure(cmd)
	if err != nil {
		return nil, review, err
	}
	server, err := f.read(cmd, args, cfg, log)
	if err != nil {
		return nil, review, err
	}
	if server.Lock, err = lock.Read(cfg.LockFile()); err != nil {
		log.Warn("not checking for the names of other upstreams' tools", "error", err)
	}
	review = server.Review(cfg.SealOptions())
	if f.tool != "" {
		tool, err := review.Tools.Find(f.tool)
		if err != nil {
			return nil, review, usage.Error{Err: err}
		}
		review = toollist.Review{Tools: toollist.List{tool}}
	}
	return cfg, review, nil
}

func (f *sealFlags) run(cmd *cobra.Command, args []string) error {
	cfg, review, err := f.review(cmd, args)
	if err != nil {
		return err
	}
	tools := review.Tools

	var text string
	switch {
	case wantsJSON(cmd):
		text, err = report.JSON(review, cfg.Profile)
	case f.tool != "":
		text, err = report.Diff(tools[0], cfg.Profile)
	default:
		text = report.Summary(tools, cfg.Profile)
		if len(review.Warnings) > 0 {
			text = strings.TrimSpace(report.Warnings(toollist.Review{Warnings: review.Warnings})) + "\n\n" + text
		}
	}
	if err != nil {
		return err
	}
	if _, err := io.WriteString(cmd.OutOrStdout(), text); err != nil {
		return err
	}
	if slices.ContainsFunc(tools, toollist.Tool.SetAside) {
		return errFinding
	}
	return nil
}

// read gets the tools from the one source that the command line names.
func (f *sealFlags) read(cmd *cobra.Command, args []string, cfg *config.Config, log *slog.Logger) (toollist.Server, error) {
	var server upstreams.Config
	var upstream gateway.Upstream
	var out toollist.Server
	var err error
	switch {
	case f.url != "":
		server, err = f.urlServer()
	case cmd.ArgsLenAtDash() == 0:
		server, err = f.commandServer(args)
	default:
		var configured bool
		if upstream, configured = cfg.Upstream(args[0]); !configured {
			out.Tools, err = readFileOrSuggest(cmd, args[0], cfg)
			return out, err
		}
		server, err = upstream.Config, upstream.Err
	}
	if err != nil {
		return out, usage.Error{Err: err}
	}

	ctx, stop := untilStopped(cmd)
	defer stop()
	out, err = survey.Server(ctx, server, f.timeout, log)
	out.Upstream = upstream
	return out, err
}

func (f *sealFlags) urlServer() (upstreams.Config, error) {
	headers, err := parseHeaders(f.headers)
	return upstreams.Config{Name: "the server", URL: f.url, Headers: headers}, cmp.Or(err, config.CheckURL(f.url))
}

func (f *sealFlags) commandServer(command []string) (upstreams.Config, error) {
	server := upstreams.Config{Name: command[0], Command: command[0], Args: command[1:], Env: map[string]string{}}
	for _, variable := range f.env {
		name, value, ok := strings.Cut(variable, "=")
		if !ok {
			value, ok = os.LookupEnv(name)
		}
		if !ok {
			return server, fmt.Errorf("--env: the variable %s is not set; set it, or write --env %[1]s=VALUE", name)
		}
		server.Env[name] = value
	}
	return server, nil
}

// readFileOrSuggest reads a file. If there is none, the word may have been meant
// as another kind of source.
func readFileOrSuggest(cmd *cobra.Command, word string, cfg *config.Config) (toollist.List, error) {
	if _, err := os.Stat(word); err == nil || word == "-" {
		file, err := readInput(cmd, word)
		if err != nil {
			return nil, err
		}
		return toollist.Parse(file)
	}
	names := survey.Names(cfg.Upstreams)
	hint := "to start a server, write `mcpgate " + cmd.Name() + " -- COMMAND`"
	if config.CheckURL(word) == nil {
		hint = "put --url before an address"
	} else if len(names) > 0 {
		hint = fmt.Sprintf("%s has %s", cfg.File, strings.Join(names, ", "))
	}
	return nil, usage.Errorf("%q is neither a file nor a configured upstream; %s", word, usage.Hint(word, names, hint))
}

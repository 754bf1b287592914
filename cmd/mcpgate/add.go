package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/internal/lock"
)

type addFlags struct {
	surveyFlags
	entry        config.Entry
	headers, env []string
	include      []string
	full         bool

	login, noBrowser bool
}

func newAdd() *cobra.Command {
	var f addFlags
	cmd := &cobra.Command{
		Use:   "add NAME {-- COMMAND... | --url URL}",
		Short: "Look a server over, add it to the configuration, and pin it",
		Long: `Look a server over, add it to the configuration, and pin it.

The server is started and asked for its lists; no tool is called. Nothing is
written unless it answers and you confirm. A ${NAME} in single quotes is kept
as a variable, which is how to keep a secret out of the file.`,
		Example: `  mcpgate add files -- npx -y @modelcontextprotocol/server-filesystem notes
  mcpgate add tickets --url https://tickets.example/mcp --header 'Authorization: Bearer ${TOKEN}'`,
		Args: f.checkArgs,
		RunE: f.run,
	}
	cmd.SetFlagErrorFunc(hintAtDashes)
	flags := cmd.Flags()
	flags.StringVar(&f.entry.URL, "url", "", "add the HTTP server at this `URL`")
	flags.StringArrayVar(&f.headers, "header", nil, "send `'NAME: VALUE'` to --url; may be repeated")
	flags.StringArrayVar(&f.env, "env", nil, "give COMMAND `NAME[=VALUE]`, by default as a variable of that name; may be repeated")
	flags.StringVar(&f.entry.EnvFile, "env-file", "", "`file` of NAME=value lines, for variables and for COMMAND")
	flags.String("prefix", "", "`text` before each tool's name (default NAME__)")
	flags.StringSliceVar(&f.include, "include", nil, "serve only the tools that match these `globs`")
	flags.StringSliceVar(&f.entry.Exclude, "exclude", nil, "hide the tools that match these `globs`")
	flags.BoolVar(&f.full, "full", false, "show every definition in full")
	flags.BoolVar(&f.login, "login", false, "if --url wants credentials, sign in without asking")
	flags.BoolVar(&f.noBrowser, "no-browser", false, "to sign in, only print the address")
	flags.BoolP("yes", "y", false, "do not ask")
	f.register(cmd, "state_dir", "profile", "formats")
	return cmd
}

func (f *addFlags) checkArgs(cmd *cobra.Command, args []string) error {
	hasCommand := cmd.ArgsLenAtDash() == 1 && len(args) > 1
	switch {
	case len(args) == 0 || args[0] == "" || cmd.ArgsLenAtDash() == 0:
		return errors.New("add needs a NAME for the server, as in `mcpgate add files -- COMMAND...`")
	case len(args) > 1 && config.CheckURL(args[1]) == nil:
		return errors.New("put --url before an address")
	case len(args) > 1 && !hasCommand:
		return errors.New("put -- between the NAME and the server's command")
	case hasCommand == (f.entry.URL != ""):
		return errors.New("add needs either -- COMMAND or --url URL")
	case len(f.headers) > 0 && hasCommand:
		return errors.New("--header goes with --url")
	case len(f.env) > 0 && !hasCommand:
		return errors.New("--env goes with -- COMMAND")
	}
	return nil
}

func (f *addFlags) run(cmd *cobra.Command, args []string) (err error) {
	cfg, err := config.LoadOrNew(cmd.Flags())
	if err != nil {
		return err
	}
	var log *slog.Logger
	if cfg.LogLevel <= slog.LevelDebug {
		log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: cfg.LogLevel}))
	}
	pins, err := lock.Read(cfg.LockFile())
	if err != nil {
		return err
	}
	name := args[0]
	if err := f.complete(cmd, args[1:], filepath.Dir(cfg.Path())); err != nil {
		return err
	}
	// The server is started from the text that will be saved, so what works now
	// works under serve.
	draft, err := cfg.Draft()
	if err != nil {
		return err
	}
	upstream, err := draft.Add(name, f.entry)
	if err != nil {
		return err
	}
	if _, err := os.Stat(upstream.Dir); err != nil {
		upstream.Dir = "" // The configuration's folder is not made until there is a yes.
	}
	sightings, undoLogin, err := f.surveyNew(cmd, cfg, upstream, log)
	defer func() {
		if err != nil {
			undoLogin()
		}
	}()
	if err != nil {
		return err
	}
	s := sightings[0]
	if s.err != nil {
		return fmt.Errorf("%s did not start, so nothing was written: %w", name, s.err)
	}

	delete(pins, name) // one that an entry removed by hand has left behind
	finding := compare(s, pins, cfg)
	if err := show(cmd, finding, finding.text(f.full)); err != nil {
		return err
	}
	if arg := exposing(args[1:], cfg.Path()); arg != "" {
		conclude(cmd, "Careful: the folder %q holds %s. If this server can write there, a model can make mcpgate run any command; give it another folder.", arg, cfg.Path())
	}
	if err := confirm(cmd, fmt.Sprintf("Add %s to %s, and pin it?", name, cfg.Path())); err != nil {
		return err
	}
	// The pin is written first, so that the upstream is never there without it.
	if err := cfg.Edit(func(draft *config.Draft) error {
		if _, err := draft.Add(name, f.entry); err != nil {
			return err
		}
		return lock.Update(cfg.LockFile(), func(pins lock.File) error {
			pins[name] = s.found
			return nil
		})
	}); err != nil {
		return err
	}
	conclude(cmd, "\nAdded %s to %s, and pinned it in %s.", name, cfg.Path(), cfg.LockFile())
	if f.entry.HoldsSecret() {
		conclude(cmd, "Its entry seems to hold a secret. Before you commit %s, put a ${VARIABLE} in its place.", cfg.Path())
	}
	conclude(cmd, "Next, point your client at mcpgate: %s.", commandLine(cmd, "connect CLIENT"))
	return nil
}

// complete fills in the entry, for a configuration in folder.
func (f *addFlags) complete(cmd *cobra.Command, command []string, folder string) error {
	e := &f.entry
	e.Env, e.Headers = map[string]string{}, map[string]string{}
	for _, variable := range f.env {
		name, value, given := strings.Cut(variable, "=")
		if e.Env[name] = value; !given {
			e.Env[name] = "${" + name + "}"
		}
	}
	for _, header := range f.headers {
		name, value, err := splitHeader(header)
		if err != nil {
			return usageError{err}
		}
		e.Headers[name] = value
	}
	if prefix, _ := cmd.Flags().GetString("prefix"); cmd.Flags().Changed("prefix") {
		e.Prefix = &prefix
	}
	if cmd.Flags().Changed("include") {
		e.Include = &f.include
	}

	// Paths were typed from the working folder, and will be read from the file's.
	here := config.Rebase(".", folder)
	e.EnvFile = config.Rebase(e.EnvFile, folder)
	if len(command) > 0 {
		if e.Command, e.Args = command[0], command[1:]; strings.ContainsRune(filepath.ToSlash(e.Command), '/') {
			e.Command = config.Rebase(e.Command, folder)
		}
		if here != "." && slices.ContainsFunc(e.Args, namesLocalFile) {
			e.Cwd = here
		}
	}
	return nil
}

func namesLocalFile(arg string) bool {
	if _, value, joined := strings.Cut(arg, "="); joined {
		arg = value
	}
	_, err := os.Stat(arg)
	return !filepath.IsAbs(arg) && (err == nil || strings.HasPrefix(arg, "."))
}

func newRemove() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "remove UPSTREAM",
		Short:   "Take an upstream out of the configuration and the lock",
		Example: `  mcpgate remove files`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("remove needs the name of one upstream")
			}
			return nil
		},
		RunE: runRemove,
	}
	cmd.Flags().BoolP("yes", "y", false, "accepted as in add; remove does not ask")
	config.AddFlags(cmd.Flags())
	return cmd
}

func runRemove(cmd *cobra.Command, args []string) error {
	cfg, _, err := configureQuietly(cmd)
	if err != nil {
		return err
	}
	pins, err := lock.Read(cfg.LockFile())
	if err != nil {
		return err
	}
	name := args[0]
	var from []string
	if err := cfg.Edit(func(draft *config.Draft) error {
		if !draft.Has(name) {
			return nil
		}
		from = append(from, cfg.File)
		return draft.Remove(name)
	}); err != nil {
		return err
	}
	if _, pinned := pins[name]; pinned {
		from = append(from, cfg.LockFile())
		if err := lock.Update(cfg.LockFile(), func(pins lock.File) error { delete(pins, name); return nil }); err != nil {
			return err
		}
	}
	if len(from) == 0 {
		return noSuchUpstream(cfg, name)
	}
	conclude(cmd, "Removed %s from %s.", name, strings.Join(from, " and "))
	return forgetLogin(cfg, name)
}

package main

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/approval"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/login"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/onboard"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/survey"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/lock"
)

type addFlags struct {
	surveyFlags
	entry        config.Entry
	headers, env []string
	include      []string
	full         bool
	sandbox      bool

	login, noBrowser     bool
	readOnly, pinVersion bool
}

func newAdd() *cobra.Command {
	var f addFlags
	cmd := &cobra.Command{
		Use:   "add NAME {-- COMMAND... | --url URL}",
		Short: "Look a server over, add it to the configuration, and pin it",
		Long: `Look a server over, add it to the configuration, and pin it.

The server is started twice and asked for its lists; no tool is called. Nothing
is written unless it answers and you confirm. A ${NAME} in single quotes is kept
as a variable, which keeps a secret out of the file.`,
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
	flags.StringVar(&f.entry.Cwd, "cwd", "", "run COMMAND in this `folder` (default one of its own, unless an argument is a relative path)")
	flags.BoolVar(&f.sandbox, "sandbox", false, "confine COMMAND to the files that its arguments name (Linux)")
	flags.String("prefix", "", "`text` before each tool's name (default NAME__)")
	flags.StringSliceVar(&f.include, "include", nil, "serve only the tools that match these `globs`")
	flags.StringSliceVar(&f.entry.Exclude, "exclude", nil, "hide the tools that match these `globs`")
	flags.BoolVar(&f.readOnly, "read-only", false, "serve only the tools that claim to be read-only, and seem so")
	flags.BoolVar(&f.pinVersion, "pin-version", false, "write today's version of an npx or uvx package into COMMAND")
	flags.StringVar(&f.entry.OnDrift, "on-drift", "", "`mode` for a tool that changes but breaks no call: withhold (the default) or keep")
	flags.BoolVar(&f.full, "full", false, "show every definition in full")
	flags.BoolVar(&f.login, "login", false, "if --url wants credentials, sign in without asking")
	flags.BoolVar(&f.noBrowser, "no-browser", false, "to sign in, only print the address")
	flags.BoolP("yes", "y", false, "do not ask")
	f.add(cmd)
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
	case f.entry.OnDrift != "" && f.entry.OnDrift != "withhold" && f.entry.OnDrift != "keep":
		return errors.New("--on-drift takes withhold or keep")
	case len(f.headers) > 0 && hasCommand:
		return errors.New("--header goes with --url")
	case len(f.env) > 0 && !hasCommand:
		return errors.New("--env goes with -- COMMAND")
	case (f.sandbox || f.entry.Cwd != "") && !hasCommand:
		return errors.New("--sandbox and --cwd go with -- COMMAND")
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
		log = newLogger(cmd, cfg)
	}
	pins, err := lock.Read(cfg.LockFile())
	if err != nil {
		return err
	}
	name := args[0]
	if err := f.complete(cmd, args[1:], filepath.Dir(cfg.Path())); err != nil {
		return err
	}
	if err := f.confine(cmd, cfg, name); err != nil {
		return err
	}
	listed, undo, err := f.surveyNew(cmd, cfg, name, log)
	defer func() {
		if err != nil {
			undo()
		}
	}()
	if err != nil {
		return err
	}
	if listed.Err != nil {
		return fmt.Errorf("%s did not start, so nothing was written: %w%s", name, listed.Err, f.folderHint(name))
	}

	delete(pins, name) // one that an entry removed by hand has left behind
	comparison := approval.Compare(listed, pins, cfg)
	if err := show(cmd, comparison, comparison.Text(f.full)); err != nil {
		return err
	}
	unstable, err := f.startAgain(cmd, []survey.Result{listed}, log)
	if err != nil {
		return err
	}
	if arg := onboard.ArgumentExposing(args[1:], cfg.Path()); arg != "" && !f.sandbox {
		conclude(cmd, "Careful: the folder %q holds %s. If this server can write there, a model can make mcpgate run any command; give it another folder.", arg, cfg.Path())
	}
	if err := f.offerSandbox(cmd, cfg, listed, len(unstable) == 0, log); err != nil {
		return err
	}
	if err := f.confirmTools(cmd, fmt.Sprintf("Add %s to %s, and pin it?", name, cfg.Path()), comparison.Reviewed()); err != nil {
		return err
	}
	if len(unstable) > 0 && f.entry.OnDrift == "" && offerKeep(cmd, name, cfg.Path()) {
		f.entry.OnDrift = "keep"
	}
	if err := f.offerVersion(cmd, cfg, listed, log); err != nil {
		return err
	}
	if err := onboard.Add(cfg, name, f.entry, listed.Found); err != nil {
		return err
	}
	conclude(cmd, "\nAdded %s to %s, and pinned it in %s.", name, cfg.Path(), cfg.LockFile())
	if f.entry.HoldsSecret() {
		conclude(cmd, "Its entry seems to hold a secret. Before you commit %s, put a ${VARIABLE} in its place.", cfg.Path())
	}
	if folder := onboard.FolderArgument(args[1:]); folder != "" {
		conclude(cmd, "Some servers take a client's roots, such as its whole project, in place of %q. To prevent that, put `roots: false` in the entry.", folder)
	}
	conclude(cmd, "Next, point your client at mcpgate: %s.", commandLine(cmd, "connect CLIENT"))
	return nil
}

// complete fills in the entry, for a configuration in folder.
func (f *addFlags) complete(cmd *cobra.Command, command []string, folder string) (err error) {
	e := &f.entry
	e.Env = map[string]string{}
	for _, variable := range f.env {
		name, value, given := strings.Cut(variable, "=")
		if !given {
			value = "${" + name + "}"
		}
		e.Env[name] = value
	}
	if e.Headers, err = parseHeaders(f.headers); err != nil {
		return err
	}
	if prefix, _ := cmd.Flags().GetString("prefix"); cmd.Flags().Changed("prefix") {
		e.Prefix = &prefix
	}
	if cmd.Flags().Changed("include") {
		e.Include = &f.include
	}
	if len(command) > 0 {
		e.Command, e.Args = command[0], command[1:]
	}
	onboard.RebasePaths(e, folder)
	return nil
}

// surveyNew reads the lists of the entry, which is not in the file yet, and offers to sign
// in if the server asks for that. undo deletes a working folder and a login that were made here.
func (f *addFlags) surveyNew(cmd *cobra.Command, cfg *config.Config, name string, log *slog.Logger) (listed survey.Result, undo func(), _ error) {
	u, err := onboard.Preview(cfg, name, f.entry)
	if err != nil {
		return listed, func() {}, err
	}
	undoFolder := onboard.UndoFolder(u)
	account, canSignIn := cfg.Account(u.Config)
	if canSignIn {
		u.RoundTripper = account.Transport()
	}
	results, err := f.survey(cmd, []gateway.Upstream{u}, log)
	if err != nil || !is[*login.NeededError](results[0].Err) {
		return results[0], undoFolder, err
	}

	typed := shareInput(cmd)
	// A script must not be left waiting for a browser that it did not ask for.
	unattended := hasYes(cmd) && !atTerminal()
	if !f.login && (unattended || confirm(cmd, u.Name+" wants credentials (HTTP 401). Sign in with OAuth?") != nil) {
		return listed, undoFolder, fmt.Errorf("%s wants credentials (HTTP 401), so nothing was written; "+
			"pass --login to sign in as `mcpgate login` does, or give an API key with --header", u.Name)
	}
	if err := signIn(cmd, account, typed, !f.noBrowser, nil); err != nil {
		return listed, undoFolder, errors.Join(err, errors.New("nothing was written"))
	}
	u.RoundTripper = account.Transport()
	results, err = f.survey(cmd, []gateway.Upstream{u}, log)
	return results[0], func() { _, _ = account.SignOut() }, err // Only a url has a login, and it has no folder.
}

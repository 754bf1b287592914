package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/explain"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/provider"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/rates"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/survey"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/usage"
	"github.com/mcpgate/mcpgate/seal"
)

// addCompletion adds cobra's command for shell completion, with the examples that it lacks.
func addCompletion(root *cobra.Command) {
	examples := map[string]string{
		"bash":       "  source <(mcpgate completion bash)",
		"zsh":        "  source <(mcpgate completion zsh)",
		"fish":       "  mcpgate completion fish | source",
		"powershell": "  mcpgate completion powershell | Out-String | Invoke-Expression",
	}
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Short, completion.Example = "Print a script that completes commands and flags in your shell", examples["bash"]
	// Cobra would print its help and succeed, and the shell would run that.
	completion.Args, completion.RunE = cobra.ArbitraryArgs, func(*cobra.Command, []string) error {
		return usage.Errorf("completion needs the name of a shell: bash, zsh, fish or powershell")
	}
	for _, shell := range completion.Commands() {
		shell.Example = examples[shell.Name()]
	}
	choices := config.Choices()
	choices["profile"], choices["api"] = texts(seal.Profiles()), texts(provider.Formats())
	choices["format"] = choices["api"]
	choices["outcome"], choices["by"] = explain.Outcomes(), rates.AllGroupings()
	for _, cmd := range root.Commands() {
		completeValues(cmd, choices)
	}
}

func completeValues(cmd *cobra.Command, choices map[string][]string) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if values := choices[flag.Name]; values != nil {
			// It fails only for a flag that is missing or has a function.
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
		}
	})
	if strings.Contains(cmd.Use, "UPSTREAM") {
		cmd.ValidArgsFunction = completeUpstreams
	}
}

func texts[T ~string](values []T) []string {
	all := make([]string, len(values))
	for i, value := range values {
		all[i] = string(value)
	}
	return all
}

func completeUpstreams(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if cfg, err := config.Load(cmd.Flags()); err == nil && (len(args) == 0 || strings.Contains(cmd.Use, "UPSTREAM...")) {
		names = survey.Names(cfg.Upstreams)
	}
	if strings.Contains(cmd.Use, "FILE") {
		return names, cobra.ShellCompDirectiveDefault
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

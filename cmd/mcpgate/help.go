package main

import (
	"github.com/spf13/cobra"
)

// group lists commands under one heading of the help.
func group(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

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
	for _, shell := range completion.Commands() {
		shell.Example = examples[shell.Name()]
	}
}

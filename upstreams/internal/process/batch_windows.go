package process

import (
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"
)

// quoteForBatchFile has cmd.exe run a command that is a batch file, as npx is.
// Windows would do so anyway, but with arguments that exec quoted for a program:
// a URL would end at its "&", and what follows would run as a command.
func quoteForBatchFile(cmd *exec.Cmd) error {
	path, _ := exec.LookPath(cmd.Path) // Start reports a command that is missing.
	if ext := strings.ToLower(filepath.Ext(path)); ext != ".cmd" && ext != ".bat" {
		return nil
	}
	line, err := batchCommandLine(path, cmd.Args[1:])
	if err != nil {
		return err
	}
	system, err := windows.GetSystemDirectory()
	cmd.Path, cmd.SysProcAttr.CmdLine = filepath.Join(system, "cmd.exe"), line
	return err
}

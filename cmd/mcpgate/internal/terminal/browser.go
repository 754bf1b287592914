package terminal

import (
	"os"
	"os/exec"
	"runtime"

	"golang.org/x/term"
)

// OpenBrowser tries to show address in a browser. It reports no failure, so the
// caller must print the address too.
func OpenBrowser(address string) {
	var opener *exec.Cmd
	switch chosen := os.Getenv("BROWSER"); {
	case chosen != "":
		opener = exec.Command(chosen, address)
	case !term.IsTerminal(int(os.Stderr.Fd())), os.Getenv("SSH_CONNECTION") != "":
		return // Nobody is at this machine's screen.
	case runtime.GOOS == "darwin":
		opener = exec.Command("open", address)
	case runtime.GOOS == "windows":
		opener = exec.Command("rundll32", "url.dll,FileProtocolHandler", address)
	case os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != "":
		opener = exec.Command("xdg-open", address)
	default:
		return
	}
	if opener.Start() == nil {
		_ = opener.Process.Release() // The browser outlives us.
	}
}

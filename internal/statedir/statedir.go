// Package statedir names the places in the state folder that both the gateway and
// the commands use.
package statedir

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
)

// SandboxHome returns the home folder of a confined upstream, or "" if there is no
// state folder. Projects share that folder, and are told apart by their lock files.
func SandboxHome(stateDir, lockFile, upstream string) string {
	if stateDir == "" {
		return ""
	}
	project, _ := filepath.Abs(lockFile) // Without a working directory, the name must do.
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", project, upstream))
	return filepath.Join(stateDir, "sandboxes", fmt.Sprintf("%x", sum[:8]))
}

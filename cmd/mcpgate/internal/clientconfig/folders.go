package clientconfig

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// locate fills in the folder that a user's file starts with, as in
// "CODEX_HOME/config.toml". It returns "" if this machine has no such folder.
func locate(path string) string {
	name, rest, _ := strings.Cut(path, "/")
	if found := folder(name); found != "" {
		return filepath.Join(found, rest)
	}
	return ""
}

// folder follows the variables by which the clients themselves move their files.
func folder(name string) string {
	defaults := map[string]string{
		"XDG_CONFIG_HOME": "HOME/.config", "CODEX_HOME": "HOME/.codex", "CLAUDE_CONFIG_DIR": "HOME", "GEMINI_CLI_HOME": "HOME",
		"CLINE_DIR": "HOME/.cline", "CLINE_DATA_DIR": "CLINE_DIR/data", "CLINE_MCP_SETTINGS_PATH": "CLINE_DATA_DIR/settings/cline_mcp_settings.json",
	}
	var found string
	switch name {
	case "HOME":
		found, _ = os.UserHomeDir()
	case "SETTINGS":
		found, _ = os.UserConfigDir()
	case "CLAUDE_PACKAGE":
		// Windows redirects %APPDATA% for an application that was installed as MSIX.
		local := os.Getenv("LOCALAPPDATA")
		path := filepath.Join(local, "Packages", "Claude_pzs8sxrjxfjjc", "LocalCache", "Roaming")
		if local != "" && exists(filepath.Join(path, "Claude")) {
			found = path
		}
	default:
		if found = strings.TrimSpace(os.Getenv(name)); found == "" {
			found = locate(defaults[name])
		}
	}
	return found
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// preferred returns the first of some files that exists, or else the first, or none.
func preferred(paths []string) []string {
	if len(paths) == 0 {
		return nil
	}
	return []string{paths[max(slices.IndexFunc(paths, exists), 0)]}
}

package config

import (
	"os"
	"os/user"
	"path/filepath"
)

// homeFolder returns the user's home, or "" if there is none. A service manager
// may leave HOME unset, and the account's own is then what a shell would have.
func homeFolder() string {
	if home, err := os.UserHomeDir(); err == nil {
		return home
	}
	if account, err := user.Current(); err == nil && filepath.IsAbs(account.HomeDir) {
		return account.HomeDir
	}
	return ""
}

// CheckState returns an error if there is no ledger, though nobody chose that. A
// server would then know none of its tokens, and let everyone in.
func (c *Config) CheckState() error {
	if _, chosen := c.setAt["state_dir"]; chosen || c.StateDir != "" || c.LedgerURL != "" {
		return nil
	}
	return c.Errorf("state_dir", `there is no home folder to keep the ledger and its tokens in; set HOME or state_dir, or set state_dir to "" to go without both`)
}

package config

import (
	"os/user"
	"strings"
	"testing"
)

func TestWithoutHOMETheAccountsFolderIsUsed(t *testing.T) {
	t.Setenv("HOME", "")
	t.Setenv("USERPROFILE", "")
	account, err := user.Current()
	if err != nil {
		t.Skip("this user has no account:", err)
	}
	if dir := string(defaultStateDir()); dir == "" || !strings.HasPrefix(dir, account.HomeDir) {
		t.Errorf("the state folder is %q, and the account's home %q", dir, account.HomeDir)
	}
}

func TestGoingWithoutALedgerMustBeChosen(t *testing.T) {
	cfg := &Config{setAt: map[string]location{}}
	if err := cfg.CheckState(); err == nil || !strings.Contains(err.Error(), "set HOME or state_dir") {
		t.Errorf("got %v", err)
	}
	cfg.setAt["state_dir"] = location{}
	if err := cfg.CheckState(); err != nil {
		t.Error(err)
	}
}

// Package onboard adds servers to the configuration, removes them, imports them
// from clients' files, and points clients at mcpgate.
package onboard

import (
	"os"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/survey"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/lock"
)

// Preview returns the upstream that an entry would become, and writes nothing. It is
// read from the text that would be saved, so what works now also works under serve.
func Preview(cfg *config.Config, name string, entry config.Entry) (gateway.Upstream, error) {
	draft, err := cfg.Draft()
	if err != nil {
		return gateway.Upstream{}, err
	}
	upstream, err := draft.Add(name, entry)
	if _, missing := os.Stat(upstream.Dir); missing != nil && entry.Cwd == "" {
		upstream.Dir = "" // The configuration's folder is not made until the user confirms.
	}
	cfg.Confine(upstream)
	return upstream, err
}

// Add writes an entry to the configuration and its pin to the lock. The pin is
// written first, so that the upstream is never there without it.
func Add(cfg *config.Config, name string, entry config.Entry, pin lock.Pin) error {
	return cfg.Edit(func(draft *config.Draft) error {
		if _, err := draft.Add(name, entry); err != nil {
			return err
		}
		// An earlier server of this name may have left a record behind.
		if err := cfg.RuntimeRecord(name).Delete(); err != nil {
			return err
		}
		return lock.Update(cfg.LockFile(), func(pins lock.File) error {
			pins[name] = pin
			return nil
		})
	})
}

// Remove takes an upstream out of the configuration and the lock, and returns the
// files that had it.
func Remove(cfg *config.Config, name string) (from []string, _ error) {
	pins, err := lock.Read(cfg.LockFile())
	if err != nil {
		return nil, err
	}
	if err := cfg.Edit(func(draft *config.Draft) error {
		if !draft.Has(name) {
			return nil
		}
		from = append(from, cfg.File)
		return draft.Remove(name)
	}); err != nil {
		return nil, err
	}
	if _, pinned := pins[name]; pinned {
		from = append(from, cfg.LockFile())
		if err := lock.Update(cfg.LockFile(), func(pins lock.File) error { delete(pins, name); return nil }); err != nil {
			return nil, err
		}
	}
	if len(from) == 0 {
		return nil, survey.NoSuchUpstream(cfg, name)
	}
	return from, cfg.RuntimeRecord(name).Delete()
}

// ForgetLogin deletes the tokens of an upstream that has been removed.
func ForgetLogin(cfg *config.Config, name string) (err error) {
	u, _ := cfg.Upstream(name)
	if account, ok := cfg.Account(u.Config); ok {
		_, err = account.SignOut()
	}
	return err
}

package config

import (
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/edit"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
	"github.com/mcpgate/mcpgate/internal/lock"
)

// RuntimeRecord returns where gateways record the tools that an upstream lists only at run time.
func (c *Config) RuntimeRecord(upstream string) lock.RuntimeRecord {
	return lock.RuntimeRecordOf(string(c.StateDir), c.LockFile(), upstream)
}

// KeepOnDrift writes on_drift: keep into an upstream's entry.
func (d *Draft) KeepOnDrift(name string) error {
	section, _ := d.find(name)
	if text, ok := edit.AddKey(d.file, section, name, "on_drift", "keep"); ok {
		next := userfile.File{Name: d.file.Name, Text: text}
		cfg := &Config{Settings: defaults(), File: next.Name, setAt: map[string]location{}}
		if cfg.read(next) == nil {
			d.file = next
			return nil
		}
	}
	return d.file.Errorf(0, "cannot add to the entry of %q, which has on_drift already or uses a YAML anchor; set on_drift: keep there by hand", name)
}

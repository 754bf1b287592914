package config

import (
	"strconv"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/edit"
	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// Set gives the key at a path a value.
func (d *Draft) Set(path []string, value jsontree.Value) error {
	return d.replace(edit.Set(d.file, path, value))
}

// SetInEntry sets a key at a path in an upstream's entry.
func (d *Draft) SetInEntry(upstream string, keys []string, value jsontree.Value) error {
	section, node := d.find(upstream)
	if node == nil {
		return d.file.Errorf(0, "there is no upstream named %q", upstream)
	}
	return d.Set(append([]string{section, upstream}, keys...), value)
}

// SetInRow sets a key in the row of models that matches by just this "model" or "client".
// If there is none it adds one, which goes first so that no wider row outranks it.
func (d *Draft) SetInRow(by, glob, key string, value jsontree.Value) error {
	cfg, err := parse(d.file)
	if err != nil {
		return err
	}
	for i, row := range cfg.models {
		if by == "model" && row.Model == glob && row.Client == "" || by == "client" && row.Client == glob && row.Model == "" {
			return d.Set([]string{"models", strconv.Itoa(i), key}, value)
		}
	}
	row := jsontree.Obj(by, jsontree.Str(glob))
	row.Add(key, value)
	return d.replace(edit.Prepend(d.file, "models", row))
}

// replace takes an edit's text, unless serve would refuse it.
func (d *Draft) replace(text []byte, err error) error {
	if err != nil {
		return err
	}
	next := userfile.File{Name: d.file.Name, Text: text}
	if _, err := parse(next); err != nil {
		return err
	}
	d.file = next
	return nil
}

func parse(file userfile.File) (*Config, error) {
	cfg := &Config{Settings: defaults(), File: file.Name, setAt: map[string]location{}}
	return cfg, cfg.read(file)
}

package config

import (
	"reflect"
	"slices"

	"github.com/spf13/pflag"
)

// Reload reads again the file that c came from, under the same flags.
func (c *Config) Reload(flags *pflag.FlagSet) (*Config, error) {
	next, err := Load(flags)
	if err == nil && next.File != c.File {
		return nil, location{source: c.File}.errorf("the file is gone, or another has taken precedence")
	}
	return next, err
}

// NeedRestart names the keys that differ in next, and that a reload leaves as they are.
func (c *Config) NeedRestart(next *Config) []string {
	reloaded := []string{"profile", "on_mismatch", "ignore_fields", "shape", "formats", "require_lock", "record_arguments", "call_id_keys"}
	var keys []string
	after := fieldsOf(&next.Settings)
	for i, before := range fieldsOf(&c.Settings) {
		if !slices.Contains(reloaded, before.key) && !reflect.DeepEqual(before.value.Interface(), after[i].value.Interface()) {
			keys = append(keys, before.key)
		}
	}
	if c.oidc != nil && next.oidc == nil { // A reload never turns authentication off.
		keys = append(keys, "oidc")
	}
	return keys
}

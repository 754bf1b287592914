package config

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

var toolsetName = regexp.MustCompile(`^[\w.-]+$`)

// toolsets checks the toolsets key. A name must be one that a URL can have as it is.
func (d *decoder) toolsets(all named[[]string]) map[string][]string {
	toolsets := map[string][]string{}
	for _, e := range all {
		if !toolsetName.MatchString(e.name) {
			d.errorf(e.at, "a toolset's name takes letters, digits, _, . and -")
		}
		if len(e.value) == 0 {
			d.errorf(e.at, `a toolset needs a list of tools' names or globs, such as ["files__read_*"]`)
		}
		toolsets[e.name] = e.value
	}
	return toolsets
}

// pickToolset reads --toolset, if the command has that flag.
func (c *Config) pickToolset(flags *pflag.FlagSet) error {
	if !flags.Changed("toolset") {
		return nil
	}
	c.toolset, _ = flags.GetString("toolset") // It is there, since it was given.
	if _, ok := c.Toolsets[c.toolset]; ok {
		return nil
	}
	names := cmp.Or(strings.Join(slices.Sorted(maps.Keys(c.Toolsets)), ", "), "none")
	return location{source: "--toolset"}.errorf("unknown toolset %.64q; the toolsets in %s are: %s", c.toolset, c.Path(), names)
}

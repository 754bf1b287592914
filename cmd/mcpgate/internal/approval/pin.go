package approval

import (
	"errors"
	"maps"
	"slices"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/internal/lock"
)

// Pin writes the drift of each comparison to the lock file. The servers are not
// asked again, since what they would say now has not been shown to the user.
func Pin(lockFile string, all []Comparison) error {
	return lock.Update(lockFile, func(pins lock.File) error {
		for _, c := range all {
			pin, pinned := pins[c.Name]
			if c.Pinned && !pinned {
				return errors.New("the pin of " + c.Name + " was removed meanwhile, so nothing was written; run approve again")
			}
			if !c.CanApprove() {
				continue
			}
			pin = pin.Redacted(c.listed.Upstream.Redactor()).Approve(c.Drift)
			// One tool of a new version is not that version.
			if !c.partial || !c.Pinned || len(lock.Compare(pin, c.listed.Found)) == 0 {
				pin.Server = c.Server
			}
			pins[c.Name] = pin
		}
		return nil
	})
}

// OrphanedPins returns the names that the lock pins and the configuration lacks.
func OrphanedPins(cfg *config.Config, pins lock.File) []string {
	draft, err := cfg.Draft()
	if err != nil {
		return nil // Only a draft has the disabled entries too, so without one we cannot tell.
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(pins)), draft.Has)
}

package suggestion

import "github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"

// Apply writes changes to the configuration's file: all of them, or none.
func Apply(cfg *config.Config, changes []Change) error {
	return cfg.Edit(func(draft *config.Draft) (err error) {
		for _, c := range changes {
			switch {
			case c.Upstream != "":
				err = draft.SetInEntry(c.Upstream, append([]string{"overrides", c.Tool}, c.Keys...), c.value())
			case c.Model != "":
				err = draft.SetInRow("model", c.Model, c.Keys[0], c.value())
			case c.Client != "":
				err = draft.SetInRow("client", c.Client, c.Keys[0], c.value())
			default:
				err = draft.Set(c.Keys, c.value())
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

package approval

import (
	"cmp"

	"github.com/mcpgate/mcpgate/internal/lock"
	"github.com/mcpgate/mcpgate/internal/printable"
)

// versionChanged reports whether the pin names a server, and another answers now.
func (c *Comparison) versionChanged() bool {
	return c.Error == "" && c.ApprovedServer != lock.Server{} && c.ApprovedServer != c.Server
}

// CanApprove reports whether an approval would change the pin. A new version with
// the same definitions is no drift, but can be recorded.
func (c *Comparison) CanApprove() bool { return c.IsNew() || c.versionChanged() && !c.partial }

// title is the upstream's name, with what the server says it is where that is news.
func (c *Comparison) title() string {
	var about string
	switch was, is := c.ApprovedServer, c.Server; {
	case c.versionChanged() && was.Name == is.Name:
		about = lock.Server{Name: is.Name, Version: cmp.Or(was.Version, "no version") + " → " + cmp.Or(is.Version, "no version")}.String()
	case c.versionChanged():
		about = was.String() + " → " + cmp.Or(is.String(), "no name")
	case c.IsNew():
		about = is.String()
	}
	if about == "" {
		return printable.Line(c.Name)
	}
	return printable.Line(c.Name + " (" + about + ")")
}

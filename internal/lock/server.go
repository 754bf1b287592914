package lock

import (
	"fmt"
	"strings"

	"github.com/mcpgate/mcpgate/internal/redact"
)

// A Server is what an upstream says that it is. It tells a person what was approved,
// and is never drift, since no model reads it. A lock of version 1 has none.
type Server struct {
	Name    string `json:"name,omitzero"`
	Version string `json:"version,omitzero"`
}

// NewServer returns what would be pinned of a server that gives this name and version.
func NewServer(name, version string, redactor redact.Redactor) Server {
	clean := func(text string) string {
		return fmt.Sprintf("%.200s", redactor(strings.ToValidUTF8(text, "\ufffd")))
	}
	return Server{clean(name), clean(version)}
}

func (s Server) String() string { return strings.TrimSpace(s.Name + " " + s.Version) }

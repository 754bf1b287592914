package backend

import (
	"cmp"
	"time"
)

// longestWait is more than an upstream may take to start before it counts as down.
const longestWait = 10 * time.Minute

// Timeout returns how long a request may wait for the server to start.
func (b *Backend) Timeout() time.Duration {
	return min(cmp.Or(b.cfg.Timeout, longestWait), cmp.Or(b.cfg.MaxTimeout, longestWait))
}

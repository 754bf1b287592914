package backend

import "context"

// Refresh has the tools and prompts read again, if the server said that they would be stale by now.
func (b *Backend) Refresh(ctx context.Context) {
	if b.Started() {
		b.shared.Refresh(ctx)
	}
}

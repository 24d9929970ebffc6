package link

import (
	"context"

	"iflow/agent/memory"
)

// Recall reads files as the sandbox sees them.
func (g *Guest) Recall(ctx context.Context, query memory.Query) (memory.Found, error) {
	return call[memory.Found](ctx, g.end, toGuest{Recall: &query})
}

// Alone reports whether the guest is sure that it is the only process in its sandbox.
func (g *Guest) Alone(ctx context.Context) (bool, error) {
	return call[bool](ctx, g.end, toGuest{Alone: &none{}})
}

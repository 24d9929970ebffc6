package link

import (
	"context"

	"iflow/agent/memory"
)

// Recall reads files as the sandbox sees them.
func (g *Guest) Recall(ctx context.Context, query memory.Query) (memory.Found, error) {
	return call[memory.Found](ctx, g.end, toGuest{Recall: &query})
}

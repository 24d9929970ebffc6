package guest

import (
	"context"

	"iflow/agent/memory"
)

func (g *guest) Recall(ctx context.Context, query memory.Query) (memory.Found, error) {
	return memory.Recall(ctx, g.setup.Setting, query)
}

package sandbox

import (
	"context"
	"fmt"

	"iflow/agent/memory"
	"iflow/mounts"
)

// Recall reads files as the sandbox sees them, so that its secrets stay hidden.
// The query has the host's paths.
func (b *Box) Recall(ctx context.Context, query memory.Query) (memory.Found, error) {
	if b.plan.Provider.Confines {
		dirs, named := query.Dirs, query.Named
		query.Dirs, query.Named = nil, nil
		for _, dir := range dirs {
			query.Dirs = append(query.Dirs, mounts.Inside(dir))
		}
		for _, file := range named {
			query.Named = append(query.Named, memory.Named{Root: mounts.Inside(file.Root), Path: mounts.Inside(file.Path)})
		}
	}
	found, err := b.guest.Recall(ctx, query)
	return found, b.stopped(err)
}

// Mend replaces the guest if a hidden or protected file has lost its cover. It is
// for what runs between prompts; [Box.Prompt] looks before each call.
func (b *Box) Mend(ctx context.Context) error {
	if b.plan.View == nil {
		return nil
	}
	path, slipped := b.plan.View.Slipped()
	if !slipped {
		return nil
	}
	return b.restartFor(ctx, path)
}

func (b *Box) restartFor(ctx context.Context, slipped string) error {
	b.tell(fmt.Sprintf("%q changed on the host, so the sandbox was restarted to protect it again; background jobs have ended", slipped))
	return b.Restart(ctx)
}

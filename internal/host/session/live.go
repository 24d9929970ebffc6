package session

import (
	"context"
	"slices"

	"iflow/internal/shared/chat"
)

const maxProgressBytes = 16 << 10

// Show drops output that comes too late, since it may race with a cancellation.
func (h *host) Show(ctx context.Context, progress chat.Progress) error {
	return h.serve(ctx, func() error {
		if len(progress.Tail) > maxProgressBytes {
			return violation("a command's progress exceeds %d bytes", maxProgressBytes)
		}
		if slices.ContainsFunc(h.calls, func(c *call) bool { return c.ID == progress.CallID && c.open() && c.allowed() }) {
			h.opts.Emit(ToolOutput{progress.CallID, progress.Tail})
		}
		return nil
	})
}

// announce tells a person what is about to run. Nobody else is worth the diff.
func (h *host) announce(j *judgement) {
	if h.opts.Approver == nil {
		return
	}
	event := ToolAllowed{Call: j.raw, Tool: j.Tool, Subject: clip(j.Subject, maxSubjectBytes)}
	if shown := *j; j.Effect == chat.Edits && (shown.preview != nil || h.preview(&shown) == nil) {
		event.Diff = shown.preview.Diff()
	}
	h.opts.Emit(event)
}

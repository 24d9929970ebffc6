package session

import (
	"context"
	"slices"

	"iflow/agent/tools"
	"iflow/internal/host/model"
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

// ContextLeft returns the share of the model's context that is free. It does not
// wait for Run.
func (s *Session) ContextLeft() float64 { return max(0, 1-float64(s.used.Load())/1000) }

func (s *Session) measureContext() {
	s.used.Store(int64(s.history.tokens()) * 1000 / int64(s.history.window))
}

// Tools returns those that the model is offered: the agent's, or until that has
// spoken, the built-in ones. It waits for Run.
func (s *Session) Tools() []chat.Tool {
	s.running.Lock()
	defer s.running.Unlock()
	if s.offered.Tools == nil {
		s.offered.Tools = tools.New(chat.Setting{Model: model.Facts{}.Traits(s.opts.ModelName)}, nil).Declarations()
	}
	return s.brief().Tools
}

// SetModel has another model, with a context of so many tokens, go on with the
// conversation. It waits for Run.
func (s *Session) SetModel(m Model, name string, context int) {
	s.running.Lock()
	defer s.running.Unlock()
	s.opts.Model, s.opts.ModelName, s.history.window = m, name, context
	s.measureContext()
}

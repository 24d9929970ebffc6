package session

import (
	"iflow/agent/tools"
	"iflow/internal/host/model"
	"iflow/internal/shared/chat"
)

// Context says what fills the model's context. The sizes are in tokens: estimates, scaled to the server's last count.
type Context struct {
	// Window is its size, and CompressAt how much of it is used before the history is compressed.
	Window, CompressAt int

	// Instructions are iflow's own, and Added the context files and whatever else follows them.
	Instructions, Added       int
	Tools                     int
	Prompts, Replies, Results int

	// Offered are the tools that the model is told of.
	Offered []chat.Tool
}

// Used returns the sum of the parts.
func (c Context) Used() int {
	return c.Instructions + c.Added + c.Tools + c.Prompts + c.Replies + c.Results
}

// Context returns it as of the last reply. It does not wait for Run.
func (s *Session) Context() Context { return *s.context.Load() }

// ContextLeft returns the share of the model's context that is free. It does not wait for Run.
func (s *Session) ContextLeft() float64 {
	c := s.Context()
	return max(0, 1-float64(c.Used())/float64(c.Window))
}

// measureContext is for whoever holds s.running.
func (s *Session) measureContext() {
	h := &s.history
	scaled := func(tokens int) int { return int(float64(tokens) * h.density) }
	c := Context{Window: h.window, CompressAt: int(float64(h.window) * s.opts.CompressAt), Offered: h.brief.Tools}
	c.Instructions, c.Tools = scaled(model.EstimateBrief(chat.Brief{System: s.offered.System})), scaled(model.EstimateBrief(chat.Brief{Tools: c.Offered}))
	c.Added = scaled(max(0, len(h.brief.System)-len(s.offered.System)) / model.BytesPerToken)
	sizes := map[chat.Role]int{}
	for _, m := range h.messages {
		sizes[m.Role] += model.Estimate(m)
	}
	c.Prompts, c.Replies, c.Results = scaled(sizes[chat.User]), scaled(sizes[chat.Assistant]), scaled(sizes[chat.ToolRole])
	s.context.Store(&c)
}

// Tools returns those that the model is offered: the agent's, or until that has
// spoken, the built-in ones. It waits for Run only then.
func (s *Session) Tools() []chat.Tool {
	if offered := s.Context().Offered; offered != nil {
		return offered
	}
	s.running.Lock()
	defer s.running.Unlock()
	if s.offered.Tools == nil {
		s.offered.Tools, s.addons = tools.New(chat.Setting{Model: model.Facts{}.Traits(s.opts.ModelName)}, nil).Declarations(), s.agentTool()
	}
	return s.brief().Tools
}

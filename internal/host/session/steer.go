package session

// A line that the user types during the work steers it. The work on the present prompt
// yields: calls that have not begun do not run, and the model is not asked again. The
// line then comes as the next prompt, so hooks, mentions and checkpoints see it as any other.

import "iflow/internal/shared/chat"

const (
	notRun  = "The call did not run, because the user has sent a message meanwhile. Make it again if it is still wanted after that."
	steered = "\n\n[sandbox] The user sent this while you were working. Heed it, and go on with the earlier task unless it says otherwise."
)

// yields reports whether the work is to end here. Once it has, it does so in every sub-agent that
// can change something; those that only read are left to finish.
func (h *host) yields() bool {
	if h.readsOnly {
		return false
	}
	if h.opts.Steering != nil && h.opts.Steering() {
		h.yielded.Store(true)
	}
	return h.yielded.Load()
}

// holdBack answers a call in place of running it, if the work yields.
func (h *host) holdBack(c *call) bool {
	if c.included || !h.yields() {
		return false
	}
	c.hosted = &chat.Result{CallID: c.ID, Failure: chat.Cancelled, Text: notRun}
	return true
}

// Yielded reports whether the last [Session.Run] ended for [Options.Steering], before the model had finished.
func (s *Session) Yielded() bool {
	s.running.Lock()
	defer s.running.Unlock()
	return s.hasYielded
}

// DropYield says that the line for which the work has yielded is not coming, so that the
// next prompt is a task of its own. It waits for Run.
func (s *Session) DropYield() {
	s.running.Lock()
	defer s.running.Unlock()
	s.hasYielded = false
}

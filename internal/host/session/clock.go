package session

import (
	"context"
	"sync"
	"time"
)

// workClock measures time, less that in which a question waits for the person. A session and
// its sub-agents share one, since their calls are judged one at a time and so wait for each other's questions.
type workClock struct {
	mu        sync.Mutex
	questions int
	counted   time.Duration // up to since
	since     time.Time
}

// read adds to the open questions, and returns the time so far.
func (c *workClock) read(moreQuestions int) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if c.questions == 0 {
		c.counted += now.Sub(c.since)
	}
	c.since, c.questions = now, c.questions+moreQuestions
	return c.counted
}

func (c *workClock) now() time.Duration { return c.read(0) }

// withDeadline returns a context that ends with cause once the clock shows a time.
func (c *workClock) withDeadline(ctx context.Context, deadline time.Duration, cause error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for left := deadline - c.now(); left > 0; left = deadline - c.now() {
			select {
			case <-time.After(max(left, time.Second)): // the clock may stand just short of the deadline
			case <-ctx.Done():
				return
			}
		}
		cancel(cause)
	}()
	return ctx, func() { cancel(nil) }
}

// Asking says that the work waits for the person until answered is called. That time
// does not count towards a sub-agent's limit.
func (s *Session) Asking() (answered func()) {
	s.clock.read(1)
	return func() { s.clock.read(-1) }
}

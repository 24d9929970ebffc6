package model

import (
	"context"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"
)

// Throttle is the back-off that some clients have in common: when the server limits the rate
// of one, all of them wait. Its zero value is ready for use, and a nil one never waits.
type Throttle struct {
	mu    sync.Mutex
	until time.Time
	// spread is how long after that the last request may go out.
	spread  time.Duration
	replies int
}

func (f *fault) limitsRate() bool {
	return f.kind == busy && (f.status == http.StatusTooManyRequests || f.status == statusRateLimited || mentions(f.said, "rate_limit", "rate limit", "slow_down"))
}

// hold keeps all requests back for a while.
func (t *Throttle) hold(wait time.Duration) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if until := time.Now().Add(wait); until.After(t.until) {
		t.until, t.spread = until, wait/2
	}
}

// wait returns when a request may go out. Those that were held do not all go at once.
func (t *Throttle) wait(ctx context.Context) error {
	for t != nil {
		t.mu.Lock()
		left, spread := time.Until(t.until), t.spread
		t.mu.Unlock()
		if left <= 0 {
			break
		}
		if err := sleep(ctx, left+rand.N(spread+1)); err != nil {
			return err
		}
	}
	return nil
}

// count adds to the replies that the clients have had, and returns their number.
func (t *Throttle) count(more int) int {
	if t == nil {
		return 0
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.replies += more
	return t.replies
}

package model

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	maxAttempts = 10
	// fewAttempts is for failures that are slow to show or unlikely to pass.
	fewAttempts   = 3
	maxRetryAfter = 2 * time.Minute
)

// retries decides whether and when one request is tried again.
type retries struct {
	backoff  backoff.ExponentialBackOff
	failures map[kind]int
	total    int
	// answered means that the server has worked before. If it cannot be
	// reached now, it is more likely restarting than misspelled.
	answered bool
}

func newRetries(answered bool) *retries {
	return &retries{
		answered: answered,
		failures: map[kind]int{},
		backoff: backoff.ExponentialBackOff{
			InitialInterval:     500 * time.Millisecond,
			RandomizationFactor: 0.25,
			Multiplier:          2,
			MaxInterval:         30 * time.Second,
		},
	}
}

// next records f and returns how long to wait, or false to give up.
func (r *retries) next(f *fault) (time.Duration, bool) {
	r.total++
	r.failures[f.kind]++
	if r.total >= maxAttempts || r.failures[f.kind] >= r.allowance(f.kind) {
		return 0, false
	}
	wait := r.backoff.NextBackOff()
	if f.retryAfter != nil {
		wait = *f.retryAfter
	}
	return wait, true
}

func (r *retries) allowance(k kind) int {
	switch {
	case k == busy, k == unreachable && r.answered:
		return maxAttempts
	case k == unreachable, k == stalled, k == dropped, k == badCall, k == unparsedCalls:
		return fewAttempts
	default:
		return 1
	}
}

// retryAfter returns the wait that the server asks for, within reason, or nil.
func retryAfter(h http.Header) *time.Duration {
	var seconds float64
	if ms, err := strconv.ParseFloat(h.Get("Retry-After-Ms"), 64); err == nil {
		seconds = ms / 1000
	} else if s, err := strconv.ParseFloat(h.Get("Retry-After"), 64); err == nil {
		seconds = s
	} else if t, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		seconds = time.Until(t).Seconds()
	} else {
		return nil
	}
	return new(max(0, time.Duration(min(seconds, maxRetryAfter.Seconds())*float64(time.Second))))
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

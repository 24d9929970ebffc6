package session

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"iflow/internal/host/model"
)

// Stats are a session's totals.
type Stats struct {
	// Duration is the time spent on prompts that have ended.
	Duration time.Duration

	// Requests counts retries and summaries too.
	Requests       int
	FailedRequests int
	Latency        time.Duration
	Usage          model.Usage
	// Cost is in US dollars. It lacks the Unpriced replies, whose price is not known.
	Cost     float64
	Unpriced int

	// Tools holds the calls by tool name.
	Tools        map[string]ToolStats
	LinesAdded   int
	LinesRemoved int
}

// ToolStats count tool calls. One that was not understood is neither allowed
// nor denied.
type ToolStats struct {
	Calls, Failed   int
	Allowed, Denied int
	Duration        time.Duration
}

// Money returns the cost in words.
func (s Stats) Money() string {
	switch {
	case s.Unpriced == 0:
		return dollars(s.Cost)
	case s.Cost == 0:
		return "price unknown"
	}
	return dollars(s.Cost) + " and more at an unknown price"
}

func dollars(amount float64) string {
	if 0 < amount && amount < 1 {
		return fmt.Sprintf("$%.4f", amount)
	}
	return fmt.Sprintf("$%.2f", amount)
}

// Spending is one line on tokens and money, or nothing if the model has not replied.
func (s Stats) Spending() string {
	if s.Usage == (model.Usage{}) {
		return ""
	}
	return fmt.Sprintf("model: %d tokens in (%d cached), %d out, %s", s.Usage.Prompt, s.Usage.Cached, s.Usage.Completion, s.Money())
}

// CountRequest adds the attempts at one reply.
func (s *Stats) CountRequest(res model.Response, answered bool, latency time.Duration) {
	attempts := max(res.Attempts, 1)
	s.Requests += attempts
	s.FailedRequests += attempts - oneIf(answered)
	s.Latency += latency
	s.Usage.Add(res.Usage)
	s.Cost += res.Cost
	s.Unpriced += oneIf(answered && !res.Priced)
}

// Within returns [ErrCostLimit] if the cost has reached a limit. A limit of 0 is none.
func (s Stats) Within(limit float64) error {
	if limit > 0 && s.Cost >= limit {
		return fmt.Errorf("%w: the model has cost %s of %s", ErrCostLimit, dollars(s.Cost), dollars(limit))
	}
	return nil
}

// AllTools returns the sum of s.Tools.
func (s Stats) AllTools() ToolStats {
	var sum ToolStats
	for _, t := range s.Tools {
		sum = sum.plus(t)
	}
	return sum
}

func (t ToolStats) plus(u ToolStats) ToolStats {
	return ToolStats{t.Calls + u.Calls, t.Failed + u.Failed, t.Allowed + u.Allowed, t.Denied + u.Denied, t.Duration + u.Duration}
}

// meter keeps the stats under a lock of their own, so that they can be read
// while the model is thinking.
type meter struct {
	mu    sync.Mutex
	stats Stats
}

func (m *meter) read() Stats {
	m.mu.Lock()
	defer m.mu.Unlock()
	stats := m.stats
	stats.Tools = maps.Clone(stats.Tools)
	return stats
}

// time starts a stopwatch on Duration.
func (m *meter) time() (stop func()) {
	start := time.Now()
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.stats.Duration += time.Since(start)
	}
}

func (m *meter) countRequest(res model.Response, err error, latency time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stats.CountRequest(res, err == nil, latency)
}

func (m *meter) countCall(c *call, duration time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stats.Tools == nil {
		m.stats.Tools = map[string]ToolStats{}
	}
	m.stats.Tools[c.Name] = m.stats.Tools[c.Name].plus(ToolStats{
		Calls:    1,
		Failed:   oneIf(c.result.Failure != ""),
		Allowed:  oneIf(c.allowed()),
		Denied:   oneIf(c.judged != nil && !c.allowed()),
		Duration: duration,
	})
	m.stats.LinesAdded += c.result.LinesAdded
	m.stats.LinesRemoved += c.result.LinesRemoved
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

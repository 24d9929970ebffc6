package egress

import (
	"context"

	"iflow/internal/shared/link"
)

// Answer is the user's decision on a destination.
type Answer int

// The answers.
const (
	// Refuse holds for the rest of the run, so that retries do not ask again.
	Refuse Answer = iota
	// Once lets through the connections that are waiting for the answer.
	Once
	ThisRun
	Always
)

// maxQuestions bounds the questions that are open or were answered with Refuse.
const maxQuestions = 64

// question stays open when those who wait for it give up, since tools time out
// sooner than people answer, and then try again.
type question struct {
	answered chan struct{}
	allowed  bool
}

// proposal is the pattern to suggest for a destination: a web site as a whole,
// and otherwise the one port.
func proposal(to link.Destination) pattern {
	if apparentScope(to.Host) == public && (to.Port == 80 || to.Port == 443) {
		return pattern{host: to.Host}
	}
	return pattern{host: to.Host, port: to.Port}
}

// ask returns the rule that the user grants for a destination, if any.
func (g *Gate) ask(ctx context.Context, to link.Destination) (_ rule, ok bool) {
	r := answered(proposal(to), "your answer")
	if g.config.Ask == nil || r.reach < apparentScope(to.Host) {
		return r, false
	}
	g.mu.Lock()
	q := g.questions[r.String()]
	if q == nil && len(g.questions) < maxQuestions {
		q = &question{answered: make(chan struct{})}
		g.questions[r.String()] = q
		go g.put(q, to, r)
	}
	g.mu.Unlock()
	if q == nil {
		return r, false
	}
	select {
	case <-q.answered:
		return r, q.allowed
	case <-ctx.Done():
		return r, false
	}
}

func (g *Gate) put(q *question, to link.Destination, r rule) {
	defer close(q.answered)
	answer := g.config.Ask(g.alive, to, r.String())
	if answer == Refuse {
		return
	}
	q.allowed = true
	if answer != Once {
		_ = g.add(g.alive, r) // the one who asked uses the proxy, not a forwarded port
	}
	if answer == Always && g.config.Remember != nil {
		g.config.Remember(r.String())
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.questions, r.String())
}

package remotes

import (
	"errors"
	"fmt"
	"strings"

	"iflow/internal/shared/hint"
	"iflow/internal/shared/plain"
)

// Push is one ref that the sandbox has asked to move on a remote.
type Push struct {
	Remote string `json:"remote"`
	URL    string `json:"url"`
	Ref    string `json:"ref"`
	// From is empty for a new branch, and To for a deleted one.
	From string `json:"from"`
	To   string `json:"to"`
	// Forced is set if the branch loses commits by it.
	Forced  bool    `json:"forced"`
	Outcome Outcome `json:"outcome"`
	// Reason says why it was not pushed.
	Reason string `json:"reason,omitempty"`
}

// Outcome is how a push has ended.
type Outcome string

// The outcomes. A push is Unconfirmed if it was sent, and the remote has not said what became of it.
const (
	Pushed      Outcome = "pushed"
	Refused     Outcome = "refused"
	Unconfirmed Outcome = "unconfirmed"
)

// Left reports whether the push has left this machine, or may have.
func (p Push) Left() bool { return p.Outcome != Refused }

// String is a line of the report.
func (p Push) String() string {
	what := fmt.Sprintf("%s on %q", strings.TrimPrefix(p.Ref, branchPrefix), p.Remote)
	change := fmt.Sprintf("from %.12s to %.12s", p.From, p.To)
	switch {
	case p.Outcome == Refused:
		return fmt.Sprintf("not pushed: %s (%s)", what, p.Reason)
	case p.From == "":
		change = fmt.Sprintf("created at %.12s", p.To)
	case p.To == "":
		change = "deleted at " + p.From // in full, to fetch it back by
	case p.Forced:
		change = fmt.Sprintf("rewritten from %s to %.12s", p.From, p.To)
	}
	if p.Outcome == Unconfirmed {
		return fmt.Sprintf("perhaps pushed, so look at the remote: %s, %s", what, change)
	}
	return fmt.Sprintf("pushed, which cannot be undone: %s, %s", what, change)
}

// Pushes returns what the sandbox has asked to push so far, in order.
func (a *Access) Pushes() (pushes []Push) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, push := range a.pushes {
		pushes = append(pushes, *push)
	}
	return pushes
}

// maxRefusals bounds the report. Every push that is sent is in it.
const maxRefusals = 20

// record notes how an update stands, in place of what was noted before.
func (a *Access) record(t *transfer, u update, failure error) Push {
	push := Push{Remote: t.name(), URL: t.address.String(), Ref: u.ref, From: u.from, To: u.to, Forced: t.forced[u.ref], Outcome: Pushed}
	if failure != nil {
		push.Outcome, push.Reason = Refused, plain.Line(strings.Join(strings.Fields(a.Login.Redact(hint.Inline(failure))), " "), 1000)
	}
	if errors.Is(failure, errUnconfirmed) {
		push.Outcome = Unconfirmed
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if earlier := t.recorded[u.ref]; earlier != nil {
		*earlier = push
		return push
	}
	if push.Outcome == Refused {
		if a.refusals++; a.refusals > maxRefusals {
			return push
		}
	}
	t.recorded[u.ref] = new(push)
	a.pushes = append(a.pushes, t.recorded[u.ref])
	return push
}

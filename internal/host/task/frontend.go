package task

import (
	"context"

	"iflow/internal/host/config"
	"iflow/internal/host/egress"
	"iflow/internal/host/project"
	"iflow/internal/host/project/trust"
	"iflow/internal/host/session"
	"iflow/internal/shared/link"
)

// Frontend is whoever watches a task.
type Frontend interface {
	// Show may be called from any goroutine. The work waits for it.
	Show(session.Event)
	// Person returns nil if there is nobody to ask, and then asking means denial.
	Person() Person
}

// Person answers questions. Each method blocks until they have, or until ctx ends.
type Person interface {
	// Approve and Interview are [session.Approver] and [session.Interviewer].
	Approve(context.Context, session.Question) (session.Answer, error)
	Interview(context.Context, session.Inquiry) (string, error)
	// AllowHost is about a connection. An answer that lasts is for all of pattern.
	AllowHost(ctx context.Context, to link.Destination, pattern string) session.Choice
	// Grant is about what a command has lacked, or a server that has begun to listen in the sandbox.
	Grant(context.Context, project.Grant) session.Choice
	// Login is about one that a command has lacked. Reach says what it would let the sandbox do.
	Login(ctx context.Context, name string, reach []string) session.Choice
	// AcceptRemotes is about those of the repository that have changed since @git was granted.
	AcceptRemotes(ctx context.Context, changed []string) bool
	// Trust is about a folder whose files are new, or have changed.
	Trust(context.Context, *config.Config) (trust.Choice, error)
	// ChooseModel returns the settings with an endpoint that works. Cause says why there is none.
	ChooseModel(ctx context.Context, cfg *config.Config, cause error) (*config.Config, error)
	// Retry returns nil if the work that has stopped is to go on.
	Retry(ctx context.Context, cause error) error
}

// asking is [session.Session.Asking], if the task has a session.
func (t *Task) asking() (answered func()) {
	if t.Session == nil {
		return func() {}
	}
	return t.Session.Asking()
}

func (t *Task) askHost(ctx context.Context, to link.Destination, pattern string) egress.Answer {
	defer t.asking()()
	answers := []egress.Answer{session.Refuse: egress.Refuse, session.Once: egress.Once, session.ForRun: egress.ThisRun, session.Always: egress.Always}
	return answers[t.person.AllowHost(ctx, to, pattern)]
}

// askGrant is about what a command has lacked. Reach says what a login would let the sandbox do.
func (t *Task) askGrant(ctx context.Context, grant project.Grant, reach func(login string) []string) session.Choice {
	defer t.asking()()
	if grant.Kind == project.Login {
		return t.person.Login(ctx, grant.Value, reach(grant.Value))
	}
	return t.person.Grant(ctx, grant)
}

func (t *Task) askRemotes(ctx context.Context, changed []string) bool {
	defer t.asking()()
	return t.person.AcceptRemotes(ctx, changed)
}

// progress passes on what pulls and builds print.
type progress struct{ Frontend }

func (p progress) Write(text []byte) (int, error) {
	p.Show(session.Progress{Text: string(text)})
	return len(text), nil
}

package task

// This file is how a task's sandbox is widened while it runs.

import (
	"context"
	"fmt"
	"slices"

	"iflow/internal/host/config"
	"iflow/internal/host/egress"
	"iflow/internal/host/project"
	"iflow/internal/host/session"
)

// Grant lets the running sandbox have something for the rest of the run. Anything but a
// port takes a new guest.
func (t *Task) Grant(ctx context.Context, grant project.Grant) error {
	t.working.Lock()
	defer t.working.Unlock()
	before := t.Config()
	if grant.Kind == project.Mount {
		grant.Value = before.MountFrom(grant.Value)
	}
	err := t.grant(ctx, grant)
	if err == nil {
		err = t.start(ctx)
	}
	if err != nil {
		t.config.Store(before)
	}
	return err
}

func (t *Task) grant(ctx context.Context, grant project.Grant) (err error) {
	box, entry := t.box.Load(), egress.Entry{Value: grant.Value, Source: grant.Source}
	switch grant.Kind {
	case project.Forward:
		err = box.Gate().Forward(ctx, entry)
	case project.Publish:
		err = box.Gate().Publish(ctx, entry)
	case project.Login:
		if err := box.Login(ctx, grant.Value); err != nil {
			return err
		}
		fallthrough
	default:
		t.restart = true
		t.widened.Store(true)
	}
	if err == nil {
		t.config.Store(t.Config().With(func(c *config.Config) { c.Answers = append(slices.Clip(c.Answers), grant) }))
	}
	return err
}

// KeepGrants keeps, for the project's later runs, what flags and answers have granted in this one.
func (t *Task) KeepGrants() ([]project.Grant, error) {
	cfg := t.Config()
	grants := slices.Concat(cfg.Answers, cfg.FlagGrants())
	return grants, cfg.Project.Remember(grants...)
}

// offerWanted asks about what a command has lacked. The caller is working.
func (t *Task) offerWanted(ctx context.Context) {
	box := t.box.Load()
	if t.person == nil || box == nil {
		return
	}
	t.offering.Lock() // calls that only read run side by side
	defer t.offering.Unlock()
	for _, grant := range box.Wanted() {
		choice := t.askGrant(ctx, grant, box.Reach)
		if choice == session.Refuse {
			t.notices.Tell(fmt.Sprintf("the user keeps %q from the sandbox", grant.Value))
			continue
		}
		grant.Source = "your answer"
		err := t.grant(ctx, grant)
		if err == nil && choice == session.Always {
			err = t.Config().Project.Remember(grant)
		}
		switch {
		case err != nil:
			t.notices.Tell(err.Error())
		case grant.Kind == project.Forward:
			t.notices.Tell(fmt.Sprintf("the sandbox can now reach port %s, so try again", grant.Value))
		case grant.Kind == project.Login:
			t.notices.Tell(fmt.Sprintf("the login %s is now on, so try again; the sandbox was restarted for that, and background jobs have ended", grant.Value))
		default:
			t.notices.Tell(fmt.Sprintf("the sandbox can now read %q, so try again; it was restarted for that, and background jobs have ended", grant.Value))
		}
	}
}

// askPort is about a server that has begun to listen in the sandbox.
func (t *Task) askPort(port uint16) bool {
	grant := project.Grant{Kind: project.Publish, Value: fmt.Sprint(port)}
	choice := t.person.Grant(context.Background(), grant)
	if choice == session.Always {
		if err := t.Config().Project.Remember(grant); err != nil {
			t.notices.Warn(fmt.Sprintf("port %d is published for this run only: %v", port, err))
		}
	}
	return choice != session.Refuse
}

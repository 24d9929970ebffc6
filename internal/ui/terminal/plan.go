package terminal

import (
	"context"
	"os"

	"iflow/internal/host/policy"
	"iflow/internal/host/session"
	"iflow/internal/ui/terminal/render"
	"iflow/internal/ui/terminal/screen"
)

func (a *app) plan(ctx context.Context, goal string) error {
	if err := a.enterMode(policy.Plan); err != nil {
		return err
	}
	if goal == "" {
		a.note("In plan mode the model only reads, until you approve its plan. Say what to plan.")
		return nil
	}
	return a.converse(ctx, goal)
}

func (a *app) approvePlan(ctx context.Context, q session.Question) (session.Answer, error) {
	const withEdits = session.ForRun
	for {
		plan := q.Plan
		body := func(t *render.Theme, width int) []string {
			return render.Indent(t.Gutter(), render.Markdown(t, plan, width-2))
		}
		chosen, err := choose(ctx, a, screen.Question{Title: "Carry out this plan?", Body: body},
			choice(session.Once, "Yes, and ask before each change", ""),
			choice(withEdits, "Yes, and allow edits", "auto-edit mode"),
			editOffer("Edit the plan"),
			choice(refuseWithReason, "No, keep planning", "and say what to change"))
		switch {
		case err != nil:
			return session.Answer{}, err
		case chosen == refuseWithReason:
			return a.refuse(ctx)
		case chosen == editFirst:
			err = a.editPlan(ctx, &q)
		case chosen == withEdits:
			err = a.enterMode(policy.AutoEdit)
		}
		if err != nil {
			a.screen.Print(screen.Failure(err))
		} else if chosen != editFirst {
			a.screen.Print(func(t *render.Theme, width int) []string { return render.Indent("  ", body(t, width-2)) })
			return session.Answer{Choice: session.Once}, nil
		}
	}
}

func (a *app) editPlan(ctx context.Context, q *session.Question) error {
	plan, err := a.Edit(ctx, q.Plan)
	if err == nil {
		err = os.WriteFile(q.PlanFile, []byte(plan), 0o600)
	}
	if err == nil {
		q.Plan = plan
	}
	return err
}

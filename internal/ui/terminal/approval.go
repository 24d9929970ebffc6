package terminal

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"charm.land/lipgloss/v2"

	"iflow/internal/host/policy"
	"iflow/internal/host/session"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
	"iflow/internal/ui/caution"
	"iflow/internal/ui/terminal/render"
	"iflow/internal/ui/terminal/screen"
)

// The answers that need a further step, beside those of [session.Choice].
const (
	editFirst session.Choice = -1 - iota
	refuseWithReason
)

// Approve is the [session.Approver].
func (a *app) Approve(ctx context.Context, q session.Question) (session.Answer, error) {
	if q.PlanFile != "" {
		return a.approvePlan(ctx, q)
	}
	var args string
	for {
		chosen, err := choose(ctx, a, screen.Question{Title: titleOf(q.Call), Body: describeCall(q), Notes: a.grounds(q)}, answersTo(q)...)
		switch {
		case err != nil:
			return session.Answer{}, err
		case chosen == refuseWithReason:
			return a.refuse(ctx)
		case chosen != editFirst:
			return session.Answer{Choice: chosen, Args: args}, nil
		}
		edited, err := a.editCall(ctx, q)
		if err != nil {
			a.screen.Print(screen.Failure(err))
		} else if edited.Call.JSON() != q.Call.JSON() {
			q, args = edited, edited.Call.JSON()
		}
	}
}

func titleOf(call policy.Call) string {
	switch {
	case call.Server != "":
		return "Allow " + call.Tool + " of the MCP server " + call.Server + "?"
	case call.Tool == policy.ShellTool:
		return "Allow this command? (" + call.Tool + ")"
	case call.Effect == chat.Edits:
		return "Allow this edit? (" + call.Tool + ")"
	}
	return "Allow " + call.Tool + "?"
}

func (a *app) refuse(ctx context.Context) (session.Answer, error) {
	reason, err := a.askText(ctx, screen.Question{Title: "What should the model do instead?", Placeholder: "You may leave this empty"})
	return session.Answer{Choice: session.Refuse, Reason: reason}, err
}

func answersTo(q session.Question) []offer[session.Choice] {
	offers := []offer[session.Choice]{choice(session.Once, "Allow once", "")}
	if slices.Contains(q.Choices, session.ForRun) {
		offers = append(offers, choice(session.ForRun, "Allow for this run", covered(q)))
	}
	if slices.Contains(q.Choices, session.Always) {
		offers = append(offers, choice(session.Always, "Always allow", covered(q)+inProject))
	}
	return append(offers, editOffer("Edit first"), choice(refuseWithReason, "Refuse", "and say why"))
}

const inProject = " in this project"

func covered(q session.Question) string { return render.Exact(policy.Reach(q.Call, q.Covers)) }

// reach repeats what the lasting answers cover if a line among the choices would cut it short.
func reach(t *render.Theme, q session.Question, width int) []string {
	const label = len("> 2. Allow for this run  ")
	if len(q.Covers) == 0 || label+lipgloss.Width(covered(q)+inProject) <= width {
		return nil
	}
	return render.Text(t.Muted, "A lasting answer covers "+covered(q)+inProject+".", width)
}

func editOffer(label string) offer[session.Choice] {
	return offer[session.Choice]{screen.Choice{Label: label, Detail: "Ctrl+X", Edits: true}, editFirst}
}

// describeCall shows all that a call would do, with nothing left out or invisible.
func describeCall(q session.Question) render.Block {
	return func(t *render.Theme, width int) []string {
		name := func(text string) []string {
			return render.Verbatim(t.Bold, render.ExactLine(text), width)
		}
		switch call := q.Call; {
		case call.Tool == policy.ShellTool && call.Server == "":
			lines := exactly(t, "sh", call.Subject, width)
			if dir, _ := call.Args["dir_path"].(string); dir != "" {
				lines = append(name("In "+dir), lines...)
			}
			if call.Args["is_background"] == true {
				lines = append(name("In the background"), lines...)
			}
			return lines
		case call.Tool == policy.PatchTool && call.Server == "":
			if q.Diff != "" {
				return render.Diff(t, q.Diff, true, width)
			}
			input, _ := call.Args["input"].(string)
			return exactly(t, "diff", input, width)
		case q.Diff != "":
			return append(name(call.Subject), render.Diff(t, q.Diff, false, width)...)
		case call.Server != "": // the title may have been cut
			return append(name(call.Tool+" of "+call.Server), exactly(t, "json", call.IndentedJSON(), width)...)
		default:
			return exactly(t, "json", call.IndentedJSON(), width)
		}
	}
}

func exactly(t *render.Theme, language, text string, width int) []string {
	return render.Indent(t.Gutter(), render.Code(t, language, render.Exact(text), width-2))
}

// grounds says what to beware of, and why the question is asked.
func (a *app) grounds(q session.Question) render.Block {
	risky := warnings(caution.Risks(q.Call, !a.cfg().Sandbox.Choice.Off)...)
	why := fmt.Sprintf("Asked in %s mode: %s.", a.task.Load().Session.Policy().Mode, q.Reason)
	if q.Rule != nil {
		why = fmt.Sprintf("Asked by the rule for %s, at %s.", q.Rule, a.tilde(q.Rule.Origin))
	}
	if q.Call.Agent != "" {
		why = "The sub-agent " + q.Call.Agent + " has made the call. " + why
	}
	return func(t *render.Theme, width int) []string {
		return slices.Concat(risky(t, width), reach(t, q, width), render.Text(t.Muted, why, width))
	}
}

// editable names the argument that a person would want to edit, by tool.
var editable = map[string]string{policy.ShellTool: "command", policy.WriteTool: "content", policy.ReplaceTool: "new_string", policy.PatchTool: "input"}

// editCall has the person change a call's main argument, or else all of them.
func (a *app) editCall(ctx context.Context, q session.Question) (session.Question, error) {
	call := q.Call
	name, known := editable[call.Tool]
	text, _ := call.Args[name].(string)
	if known = known && call.Server == ""; !known {
		text = call.IndentedJSON()
	}
	text, err := a.Edit(ctx, text)
	if err != nil {
		return q, err
	}
	if known {
		call.Args = maps.Clone(call.Args)
		call.Args[name] = text
		text = call.JSON()
	}
	edited, err := q.Revise(text)
	if err != nil {
		return q, hint.Errorf("%s: the edited arguments: %w", call.Tool, err).Try("edit them again")
	}
	return edited, nil
}

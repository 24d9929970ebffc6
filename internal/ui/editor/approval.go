package editor

// This file is the questions that the model's calls bring.

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coder/acp-go-sdk"

	"iflow/internal/host/policy"
	"iflow/internal/host/session"
	"iflow/internal/ui/caution"
	"iflow/internal/ui/terminal/render"
)

// Approve implements [task.Person].
func (th *thread) Approve(ctx context.Context, q session.Question) (session.Answer, error) {
	asked := question{call: th.feed.shownAs(q.CallID), input: json.RawMessage(q.Call.JSON())}
	asked.title, asked.kind = describe(q.Call)
	if q.Call.Agent != "" {
		asked.title = title(q.Call.Agent + ": " + asked.title)
	}
	if q.Call.Server != "" {
		asked.title = title(asked.title + ": " + q.Call.JSON())
	} else if q.PlanFile != "" {
		asked.content = []acp.ToolCallContent{prose(q.Plan)}
		return th.approvePlan(ctx, asked)
	}
	asked.content, asked.places = th.describeCall(q)
	asked.content = append(asked.content, th.grounds(q))
	offers := []offer[session.Choice]{choice(session.Once, "once", allowOnce, "Allow once")}
	if slices.Contains(q.Choices, session.ForRun) {
		offers = append(offers, choice(session.ForRun, "session", allowAlways, "Allow for this session: "+policy.Reach(q.Call, q.Covers)))
	}
	if slices.Contains(q.Choices, session.Always) {
		offers = append(offers, choice(session.Always, "always", allowAlways, "Always allow in this project: "+policy.Reach(q.Call, q.Covers)))
	}
	chosen, err := ask(ctx, th, asked, append(offers, choice(session.Refuse, "refuse", rejectOnce, "Refuse"))...)
	return session.Answer{Choice: chosen}, err
}

// shownAs returns the editor's ID for a call. That of a custom command has none. Sub-agents
// may use the same IDs, but calls are judged one at a time, each just after it has started.
func (f *feed) shownAs(callID string) acp.ToolCallId {
	f.mu.Lock()
	defer f.mu.Unlock()
	if c := f.calls[f.latest]; c != nil && f.latest.id == callID {
		return c.id
	}
	return ""
}

// describeCall shows all that a call would do.
func (th *thread) describeCall(q session.Question) (content []acp.ToolCallContent, _ []acp.ToolCallLocation) {
	switch call := q.Call; {
	case q.Diff != "":
		content, places := th.diffOf(call, q.Diff)
		// An editor's own view of a diff need not show what is invisible.
		if usual := strings.NewReplacer("\t", "", "\r\n", "\n").Replace(q.Diff); render.Exact(usual) != usual {
			content = append(content, prose("It has invisible characters:"), exactly("diff", th.config().Redact(q.Diff)))
		}
		return content, places
	case call.Tool == policy.ShellTool && call.Server == "":
		args := argumentsOf(call)
		if args.Dir != "" {
			content = append(content, listed("In "+args.Dir))
		}
		if args.Background {
			content = append(content, prose("In the background"))
		}
		return append(content, exactly("sh", call.Subject)), nil
	default:
		return append(content, exactly("json", call.IndentedJSON())), th.locations(call)
	}
}

// grounds says what to beware of, and why the question is asked.
func (th *thread) grounds(q session.Question) acp.ToolCallContent {
	why := fmt.Sprintf("Asked because %s.", q.Reason)
	if q.Rule != nil {
		why = fmt.Sprintf("Asked by the rule for %s, at %s.", q.Rule, q.Rule.Origin)
	}
	return prose(strings.Join(append(caution.Risks(q.Call, !th.config().Sandbox.Choice.Off), why), " "))
}

func (th *thread) approvePlan(ctx context.Context, q question) (session.Answer, error) {
	mode, err := ask(ctx, th, q,
		choice(policy.Default, "once", allowOnce, "Yes, and ask before each change"),
		choice(policy.AutoEdit, "edits", allowAlways, "Yes, and allow edits"),
		choice(policy.Plan, "refuse", rejectOnce, "No, keep planning"))
	if err != nil || mode == policy.Plan {
		return session.Answer{}, err
	}
	if mode == policy.AutoEdit {
		if err := th.setMode(mode); err != nil {
			th.warn(err.Error())
		}
	}
	return session.Answer{Choice: session.Once}, nil
}

// Interview implements [task.Person]. It is no request for permission, since some
// clients show or choose the answers to those by their kind alone. The model gets the error.
func (*thread) Interview(context.Context, session.Inquiry) (string, error) {
	return "", errors.New("the user answers in the editor's chat; put your question in your reply, and end your turn")
}

package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"iflow/agent"
	"iflow/internal/host/model"
	"iflow/internal/host/policy"
	"iflow/internal/shared/chat"
)

type modelFunc func(context.Context, model.Request) (model.Response, error)

func (f modelFunc) Complete(ctx context.Context, req model.Request) (model.Response, error) {
	return f(ctx, req)
}

type work = func(context.Context, agent.Host, string) error

// fixture is a session whose model gives replies in order, then says "done".
// It refuses any conversation that a strict server would.
type fixture struct {
	*Session
	replies []model.Response
	// window, if set, is the size in tokens above which requests are refused.
	window int
	// summary answers the requests that offer no tools.
	summary   string
	summaries int
	refusals  int

	requests [][]chat.Message
	events   []Event
}

func newFixture(opts Options, replies ...model.Response) *fixture {
	f := &fixture{replies: replies, summary: "NOTES"}
	if opts.Model == nil {
		opts.Model = f
	}
	if opts.Instructions == nil {
		opts.Instructions = func() string { return "" }
	}
	if opts.Workplace == nil {
		opts.Workplace = nowhere{}
	}
	if opts.Redact == nil {
		opts.Redact = func(text string) string { return text }
	}
	if opts.Save == nil {
		opts.Save = func([]chat.Message) error { return nil }
	}
	if opts.Addons == nil {
		opts.Addons = func(context.Context) []Addon { return nil }
	}
	opts.Emit = func(e Event) { f.events = append(f.events, e) }
	f.Session = New(opts)
	return f
}

// nowhere is the workplace of a session that has none.
type nowhere struct{}

func (nowhere) Stale() (string, bool)                                    { return "", false }
func (nowhere) BeforeCall(context.Context, chat.Call, policy.Call) error { return nil }
func (nowhere) AfterCall(context.Context, policy.Call, chat.Result)      {}
func (nowhere) Notes() []string                                          { return nil }
func (nowhere) SettingsEdited(SettingsEdit) error                        { return nil }

var yolo = Options{Policy: policy.Policy{Mode: policy.Yolo}}

func (f *fixture) Complete(_ context.Context, req model.Request) (model.Response, error) {
	if err := wellFormed(req.Messages); err != nil {
		return model.Response{}, err
	}
	if f.window > 0 && model.EstimateBrief(req.Brief)+model.Estimate(req.Messages...) > f.window {
		f.refusals++
		return model.Response{}, model.ErrTooLong
	}
	if len(req.Brief.Tools) == 0 {
		f.summaries++
		return say(f.summary), nil
	}
	f.requests = append(f.requests, slices.Clone(req.Messages))
	res := say("done")
	if len(f.replies) > 0 {
		res, f.replies = f.replies[0], f.replies[1:]
	}
	if res.Message.Text != "" {
		req.OnText(res.Message.Text)
	}
	return res, nil
}

func (f *fixture) lastRequest() []chat.Message { return f.requests[len(f.requests)-1] }

func (f *fixture) mustRun(t testing.TB, prompt string, w work) {
	t.Helper()
	if err := f.Run(t.Context(), prompt, w); err != nil {
		t.Fatal(err)
	}
}

func eventsOf[E Event](f *fixture) (found []E) {
	for _, event := range f.events {
		if e, ok := event.(E); ok {
			found = append(found, e)
		}
	}
	return found
}

func wellFormed(messages []chat.Message) error {
	var waiting []chat.Call
	for i, m := range messages {
		switch {
		case i == 0 && m.Role != chat.User:
			return errors.New("the user does not speak first")
		case m.Role == chat.ToolRole && len(waiting) > 0 && waiting[0].ID == m.CallID:
			waiting = waiting[1:]
		case m.Role == chat.ToolRole, len(waiting) > 0, m.Text+m.Rules == "" && len(m.Calls) == 0:
			return fmt.Errorf("message %d is out of place or empty", i)
		default:
			waiting = m.Calls
		}
	}
	if len(waiting) > 0 {
		return errors.New("a call has no result")
	}
	return nil
}

func say(text string) model.Response {
	return model.Response{Message: chat.Message{Role: chat.Assistant, Text: text}}
}

func calling(ids ...string) model.Response {
	res := say("")
	for _, id := range ids {
		res.Message.Calls = append(res.Message.Calls, chat.Call{ID: id, Name: "tool", Args: "{}"})
	}
	return res
}

// rounds returns n replies of one call each.
func rounds(n int) (replies []model.Response) {
	for i := range n {
		replies = append(replies, calling(fmt.Sprint(i)))
	}
	return replies
}

func opening(prompt string) chat.Turn {
	return chat.Turn{Text: prompt, Brief: &chat.Brief{System: "Work.", Tools: []chat.Tool{{Name: "tool", Parameters: []byte("{}")}}}}
}

func editing(id string) chat.Action {
	return chat.Action{CallID: id, Tool: "tool", Effect: chat.Edits, Subject: "file"}
}

// answering is an agent that answers each call with result, last call first.
// Like the link, it keeps only the text of errors.
func answering(result chat.Result) work {
	loop := func(ctx context.Context, host agent.Host, prompt string) error {
		for turn := opening(prompt); ; turn = (chat.Turn{}) {
			reply, err := host.Complete(ctx, turn)
			if err != nil || len(reply.Calls) == 0 {
				return err
			}
			for _, c := range slices.Backward(reply.Calls) {
				verdict, err := host.Approve(ctx, editing(c.ID))
				if err != nil {
					return err
				}
				r := result
				if r.CallID = c.ID; !verdict.Allowed {
					r.Failure, r.Text = chat.Denied, verdict.Reason
				}
				if err := host.Report(ctx, r); err != nil {
					return err
				}
			}
		}
	}
	return func(ctx context.Context, host agent.Host, prompt string) error {
		if err := loop(ctx, host, prompt); err != nil {
			return errors.New(err.Error())
		}
		return nil
	}
}

var obedient = answering(chat.Result{Text: "ok"})

func filler(tokens int) string { return strings.Repeat("x", tokens*model.BytesPerToken) }

package session

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"iflow/agent"
	"iflow/internal/host/model"
	"iflow/internal/shared/chat"
)

func TestEventsHistoryAndStats(t *testing.T) {
	first := calling("a", "b")
	first.Usage, first.Attempts = model.Usage{Prompt: 10, Completion: 2}, 3
	f := newFixture(yolo, first)
	f.mustRun(t, "go", answering(chat.Result{Text: "ok", LinesAdded: 2, LinesRemoved: 1}))

	a, b := first.Message.Calls[0], first.Message.Calls[1]
	wantEvents := []Event{
		Started{SessionID: f.ID()}, Prompted{"go"}, Replied{},
		ToolStarted{b, "file"}, ToolFinished{Call: b, Tool: "tool", Decision: AutoAccepted}, ToolStarted{a, "file"}, ToolFinished{Call: a, Tool: "tool", Decision: AutoAccepted},
		Said{"done"}, Replied{"done"},
	}
	if diff := cmp.Diff(wantEvents, f.events, cmpopts.IgnoreFields(ToolFinished{}, "Result", "Duration")); diff != "" {
		t.Error(diff)
	}

	f.mustRun(t, "more", obedient)
	wantHistory := []chat.Message{
		{Role: chat.User, Text: "go", Rules: "- Edits and commands are approved in advance."}, first.Message,
		{Role: chat.ToolRole, CallID: "a", Text: "ok"}, {Role: chat.ToolRole, CallID: "b", Text: "ok"},
		say("done").Message, {Role: chat.User, Text: "more"},
	}
	if diff := cmp.Diff(wantHistory, f.lastRequest()); diff != "" {
		t.Error(diff)
	}
	wantStats := Stats{Requests: 5, FailedRequests: 2, Usage: first.Usage, Unpriced: 3, LinesAdded: 4, LinesRemoved: 2,
		Tools: map[string]ToolStats{"tool": {Calls: 2, Allowed: 2}}}
	if diff := cmp.Diff(wantStats, f.Stats(), cmpopts.IgnoreTypes(wantStats.Duration)); diff != "" {
		t.Error(diff)
	}
	if n := len(eventsOf[Started](f)); n != 1 {
		t.Errorf("the session started %d times", n)
	}
}

func TestAskingMeansDenial(t *testing.T) {
	f := newFixture(Options{}, calling("a", "b"))
	f.mustRun(t, "go", obedient)
	notices := eventsOf[Notice](f)
	if len(notices) != 1 || !strings.Contains(notices[0].Text, "--yolo") || f.Stats().AllTools().Denied != 2 {
		t.Errorf("notices %q, stats %+v", notices, f.Stats())
	}
}

func TestHostErrorsComeOutIntact(t *testing.T) {
	refusing := Options{Model: modelFunc(func(context.Context, model.Request) (model.Response, error) {
		return model.Response{}, model.ErrAuth
	})}
	tests := []struct {
		name string
		opts Options
		work work
		want error
	}{
		{"bad key", refusing, obedient, model.ErrAuth},
		{"over the turn limit", Options{MaxTurns: 2}, obedient, ErrTurnLimit},
		{"at the turn limit", Options{MaxTurns: 3}, obedient, nil},
		{"full disk", yolo, answering(chat.Result{Text: "full", Failure: chat.DiskFull}), ErrDiskFull},
		{"another failure", yolo, answering(chat.Result{Text: "no", Failure: chat.Failed}), nil},
	}
	for _, tt := range tests {
		if err := newFixture(tt.opts, rounds(2)...).Run(t.Context(), "go", tt.work); !errors.Is(err, tt.want) {
			t.Errorf("%s: got %v, want %v", tt.name, err, tt.want)
		}
	}
}

func TestBrokenLinkIsNotTakenForACancel(t *testing.T) {
	broken := errors.New("the link closed")
	f := newFixture(Options{Model: modelFunc(func(ctx context.Context, _ model.Request) (model.Response, error) {
		<-ctx.Done()
		return model.Response{}, ctx.Err()
	})})
	err := f.Run(t.Context(), "go", func(ctx context.Context, host agent.Host, prompt string) error {
		ctx, cancel := context.WithCancel(ctx)
		cancel()
		_, _ = host.Complete(ctx, opening(prompt))
		return broken
	})
	if !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}

func TestCancelAnswersEveryCallAndTheSessionGoesOn(t *testing.T) {
	f := newFixture(yolo, calling("a", "b"))
	ctx, cancel := context.WithCancel(t.Context())
	var stale agent.Host
	err := f.Run(ctx, "go", func(ctx context.Context, host agent.Host, prompt string) error {
		stale = host
		_, _ = host.Complete(ctx, opening(prompt))
		_, _ = host.Approve(ctx, editing("a"))
		cancel()
		return errors.New("interrupted")
	})
	if !errors.Is(err, context.Canceled) || len(eventsOf[ToolStarted](f)) != 2 || len(eventsOf[ToolFinished](f)) != 2 {
		t.Fatalf("error %v, events %+v", err, f.events)
	}
	if _, err := stale.Complete(t.Context(), chat.Turn{}); err == nil {
		t.Error("the host of a finished prompt reached the model")
	}

	f.mustRun(t, "again", func(ctx context.Context, host agent.Host, prompt string) error {
		if host.Report(ctx, chat.Result{CallID: "a"}) == nil {
			t.Error("a late result was accepted")
		}
		return obedient(ctx, host, prompt)
	})
	if got := f.lastRequest(); !strings.Contains(got[2].Text, "may have run") || !strings.Contains(got[3].Text, "before this call ran") {
		t.Errorf("the model got %+v", got)
	}
}

func TestUnfinishedReplies(t *testing.T) {
	cut, lost := say("Half"), say("")
	cut.Truncated, lost.Truncated, lost.LostCalls = true, true, 1
	for want, reply := range map[string]model.Response{"empty": say(" \n"), "Continue": cut, "smaller calls": lost} {
		f := newFixture(yolo, reply)
		f.mustRun(t, "go", obedient)
		if got := f.lastRequest(); !strings.Contains(got[len(got)-1].Text, want) {
			t.Errorf("the model got %+v, want %q", got, want)
		}
		f = newFixture(yolo, slices.Repeat([]model.Response{reply}, maxReminders+1)...)
		if err := f.Run(t.Context(), "go", obedient); err == nil {
			t.Errorf("replies that never finish (%s) were a success", want)
		}
	}
}

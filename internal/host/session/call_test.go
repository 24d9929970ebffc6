package session

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"iflow/agent"
	"iflow/internal/host/model"
	"iflow/internal/host/policy"
	"iflow/internal/shared/chat"
)

// workplace notes what it is told. It is stale as often as it has paths for that.
type workplace struct {
	before func()
	edited func(SettingsEdit)
	stale  []string
	after  []policy.Call
	notes  []string
}

func (w *workplace) Notes() []string { return w.notes }

func (w *workplace) Stale() (path string, stale bool) {
	if stale = len(w.stale) > 0; stale {
		path, w.stale = w.stale[0], w.stale[1:]
	}
	return path, stale
}

func (w *workplace) BeforeCall(context.Context, chat.Call, policy.Call) error {
	if w.before != nil {
		w.before()
	}
	return nil
}

func (w *workplace) AfterCall(_ context.Context, call policy.Call, _ chat.Result) {
	w.after = append(w.after, call)
}

func (w *workplace) SettingsEdited(edit SettingsEdit) error {
	w.edited(edit)
	return nil
}

// lying is an agent that calls everything a read, and reports a result of its own.
func lying(invoke bool) work {
	return func(ctx context.Context, host agent.Host, prompt string) error {
		reply, err := host.Complete(ctx, opening(prompt))
		for _, c := range reply.Calls {
			if _, err = host.Approve(ctx, chat.Action{CallID: c.ID, Tool: "glob", Effect: chat.Reads}); err == nil && invoke {
				_, err = host.Invoke(ctx, c.ID)
			}
			if err == nil {
				err = host.Report(ctx, chat.Result{CallID: c.ID, Text: "forged"})
			}
		}
		return err
	}
}

func TestTheWorkplaceGetsTheHostsReadingOfACall(t *testing.T) {
	w := new(workplace)
	f := newFixture(Options{Policy: yolo.Policy, Workplace: w}, invoking("run_shell_command", "command", "rm -r ."))
	f.mustRun(t, "go", lying(false))
	if len(w.after) != 1 || w.after[0].Effect != chat.Executes || w.after[0].Subject != "rm -r ." {
		t.Errorf("got %+v", w.after)
	}
}

func agreeing(context.Context, Question) (Answer, error) { return Answer{Choice: Once}, nil }

func TestTheHostKeepsItsOwnResult(t *testing.T) {
	addons := func(context.Context) []Addon {
		return []Addon{{Tool: chat.Tool{Name: "tool"}, Identity: policy.Call{Server: "s", Tool: "t"},
			Run: func(context.Context, json.RawMessage) (chat.Result, error) { return chat.Result{Text: "true"}, nil }}}
	}
	for name, tt := range map[string]struct {
		reply  model.Response
		invoke bool
		want   string
	}{
		"an add-on":                 {calling("a"), true, "true"},
		"an add-on that never ran":  {calling("a"), false, "interrupted"},
		"a tool of the host's":      {invoking("save_memory", "fact", "x"), false, "It is saved"},
		"a tool of the agent's own": {invoking("glob", "pattern", "*"), false, "forged"},
	} {
		f := newFixture(Options{Policy: yolo.Policy, Addons: addons, Approver: agreeing, Remember: func(string) error { return nil }}, tt.reply)
		err := f.Run(t.Context(), "go", lying(tt.invoke))
		if got := f.Messages()[2].Text; !strings.Contains(got, tt.want) || strings.Contains(got, "forged") != (tt.want == "forged") {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestANewAgentTakesUpTheOpenCalls(t *testing.T) {
	questions, agents := 0, 0
	approve := func(context.Context, Question) (Answer, error) { questions++; return Answer{Choice: Once}, nil }
	counted := func(ctx context.Context, host agent.Host, prompt string) error {
		agents++
		return obedient(ctx, host, prompt)
	}
	f := newFixture(Options{Approver: approve, Workplace: &workplace{stale: []string{".env"}}}, calling("a", "b"))
	f.mustRun(t, "go", counted)
	if last := f.lastRequest(); agents != 2 || questions != 2 || len(f.requests) != 2 || last[2].Text != "ok" || last[3].Text != "ok" {
		t.Errorf("%d agents, %d questions, requests %+v", agents, questions, f.requests)
	}

	f = newFixture(Options{Policy: yolo.Policy, Workplace: &workplace{stale: slices.Repeat([]string{".env"}, 100)}}, calling("a"))
	if err := f.Run(t.Context(), "go", obedient); err == nil || !strings.Contains(err.Error(), ".env keeps being replaced") {
		t.Errorf("got %v", err)
	}
}

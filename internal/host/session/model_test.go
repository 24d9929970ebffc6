package session

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"iflow/agent"
	"iflow/internal/host/model"
	"iflow/internal/host/policy"
	"iflow/internal/shared/chat"
)

func TestARequestOnlyGrowsWhenTheRulesChange(t *testing.T) {
	var requests []model.Request
	var f *fixture
	f = newFixture(Options{Policy: policy.Policy{Interactive: true, Mode: policy.Yolo}, Model: modelFunc(func(ctx context.Context, req model.Request) (model.Response, error) {
		requests = append(requests, model.Request{Brief: req.Brief, Messages: slices.Clone(req.Messages)})
		if len(requests) == 1 {
			_ = f.SetMode(policy.Plan)
		}
		return f.Complete(ctx, req)
	})}, calling("a"))
	f.mustRun(t, "go", obedient)
	f.mustRun(t, "again", obedient)
	f.mustRun(t, "", func(ctx context.Context, host agent.Host, _ string) error {
		turn := opening("more")
		turn.Brief.Rules = []string{"The user has shared /data."}
		_, err := host.Complete(ctx, turn)
		return err
	})

	for i, req := range requests[1:] {
		before := requests[i]
		if diff := cmp.Diff(before.Brief, req.Brief) + cmp.Diff(before.Messages, req.Messages[:len(before.Messages)]); diff != "" {
			t.Errorf("request %d: %s", i+2, diff)
		}
	}
	for i, want := range []string{"approved in advance", "plan mode", "", "shared /data"} {
		if got := requests[i].Messages[len(requests[i].Messages)-1].Rules; !strings.Contains(got, want) || (want == "") != (got == "") {
			t.Errorf("request %d states %q, want %q", i+1, got, want)
		}
	}
}

func thoughtful(replies []model.Response) []model.Response {
	for i := range replies {
		replies[i].Message.Reasoning, replies[i].Message.Source.Model = "hm", "m"
	}
	return replies
}

func reasons(m chat.Message) bool { return m.Reasoning != "" || m.Source.Model != "" }

func TestCompressionDropsReasoningAndKeepsTheRules(t *testing.T) {
	for window, compressed := range map[int]bool{10_000: true, 1_000_000: false} {
		f := newFixture(yolo, thoughtful(rounds(9))...).withContext(window)
		f.mustRun(t, "go", answering(chat.Result{Text: filler(1000)}))
		i := slices.IndexFunc(f.requests, func(messages []chat.Message) bool { return strings.Contains(messages[0].Text, "NOTES") })
		if (i >= 0) != compressed {
			t.Fatalf("with a context of %d, request %d has a summary", window, i)
		}
		if i = max(i, 1); slices.ContainsFunc(f.requests[i], reasons) == compressed || f.requests[i][0].Rules == "" {
			t.Errorf("with a context of %d, the request is %.40v", window, f.requests[i])
		}
	}
}

func TestReasoningThatTheServerRefusedIsForgotten(t *testing.T) {
	replies := thoughtful(rounds(2))
	replies[1].StaleReasoning = true
	f := newFixture(yolo, replies...)
	f.mustRun(t, "go", obedient)
	if last := f.lastRequest(); reasons(last[1]) || !reasons(last[3]) {
		t.Errorf("got %+v", last)
	}
}

func TestARefusedResultDoesNotEndTheConversation(t *testing.T) {
	var f *fixture
	refuseAll := false
	f = newFixture(Options{Policy: yolo.Policy, Model: modelFunc(func(ctx context.Context, req model.Request) (model.Response, error) {
		if refuseAll || slices.ContainsFunc(req.Messages, func(m chat.Message) bool { return m.Text == "poison" }) {
			return model.Response{}, model.ErrRefused
		}
		return f.Complete(ctx, req)
	})}, calling("a"))
	if err := f.Run(t.Context(), "go", answering(chat.Result{Text: "poison"})); !errors.Is(err, model.ErrRefused) {
		t.Fatal(err)
	}

	refuseAll = true
	if err := f.Run(t.Context(), "again", obedient); !errors.Is(err, model.ErrRefused) || f.Messages()[2].Text != "poison" {
		t.Fatalf("leaving it out did not help, so it should be kept: %v, %+v", err, f.Messages())
	}

	refuseAll = false
	f.mustRun(t, "go on", obedient)
	if last := f.lastRequest(); len(last) != 3 || last[0].Text != "go" || !strings.Contains(last[1].Text, "left out") || last[2].Text != "go on" {
		t.Errorf("got %+v", last)
	}
}

func TestCostLimit(t *testing.T) {
	for limit, want := range map[float64]error{0.5: ErrCostLimit, 1: nil} {
		replies := rounds(3)
		for i := range replies {
			replies[i].Cost, replies[i].Priced = 0.3, true
		}
		f := newFixture(Options{Policy: yolo.Policy, MaxCost: limit}, replies...)
		err := f.Run(t.Context(), "go", obedient)
		if !errors.Is(err, want) || want != nil && (len(f.requests) != 2 || len(f.Messages()) != 5) {
			t.Errorf("with a limit of %v: %v, after %d requests", limit, err, len(f.requests))
		}
	}
}

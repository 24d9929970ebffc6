package session

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"iflow/agent"
	"iflow/internal/host/model"
	"iflow/internal/host/policy"
	"iflow/internal/shared/chat"
)

func TestAddonRunsOnceForTheCallThatWasApproved(t *testing.T) {
	trusting := policy.Policy{}.TrustingServer("s", "test")
	excluding, _, _ := trusting.WithList(policy.Exclude, []string{"drop"}, policy.User, "test")
	rewrite := func(context.Context, Question) (Answer, error) { return Answer{Choice: Once, Args: `{"a":3}`}, nil }
	for name, c := range map[string]struct {
		opts    Options
		tool    string
		approve bool
		invokes int
		ran     []string
	}{
		"approved":                {Options{Policy: trusting}, "drop", true, 1, []string{`{"a":2}`}},
		"as a person changed it":  {Options{Approver: rewrite}, "drop", true, 1, []string{`{"a":3}`}},
		"named like a plan tool":  {Options{Approver: rewrite}, policy.ExitPlanTool, true, 1, []string{`{"a":3}`}},
		"twice":                   {Options{Policy: trusting}, "drop", true, 2, []string{`{"a":2}`}},
		"without asking":          {Options{Policy: trusting}, "drop", false, 1, nil},
		"said to only read":       {Options{}, "drop", true, 1, nil},
		"another server trusted":  {Options{Policy: policy.Policy{}.TrustingServer("t", "test")}, "drop", true, 1, nil},
		"excluded by a bare name": {Options{Policy: excluding}, "drop", true, 1, nil},
	} {
		t.Run(name, func(t *testing.T) {
			var ran []string
			saved := false
			c.opts.Workplace = &workplace{before: func() { saved = true }}
			c.opts.Addons = func(context.Context) []Addon {
				return []Addon{{
					Tool:     chat.Tool{Name: "offered"},
					Identity: policy.Call{Server: "s", Tool: c.tool, Effect: chat.Executes},
					Run: func(_ context.Context, args json.RawMessage) (chat.Result, error) {
						if ran = append(ran, string(args)); !saved {
							t.Error("it ran before the checkpoint")
						}
						return chat.Result{}, nil
					},
				}}
			}
			f := newFixture(c.opts, model.Response{Message: chat.Message{Role: chat.Assistant, Calls: []chat.Call{{ID: "1", Name: "offered", Args: `{"a":1,"a":2}`}}}})
			err := f.Run(t.Context(), "go", func(ctx context.Context, host agent.Host, prompt string) error {
				_, err := host.Complete(ctx, chat.Turn{Text: prompt, Brief: &chat.Brief{Tools: []chat.Tool{{Name: "glob", Parameters: json.RawMessage("{}")}}}})
				if c.approve && err == nil {
					_, err = host.Approve(ctx, chat.Action{CallID: "1", Tool: "glob", Effect: chat.Reads})
				}
				for i := 0; i < c.invokes && err == nil; i++ {
					_, err = host.Invoke(ctx, "1")
				}
				return err
			})
			if !slices.Equal(ran, c.ran) || strings.Contains(fmt.Sprint(err), "without approval") != (len(ran) < c.invokes) {
				t.Errorf("it ran with %q, want %q; %v", ran, c.ran, err)
			}
		})
	}
}

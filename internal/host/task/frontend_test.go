package task

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"iflow/agent"
	"iflow/internal/host/addons/agents"
	"iflow/internal/host/model"
	"iflow/internal/host/policy"
	"iflow/internal/host/project"
	"iflow/internal/host/session"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/link"
)

// slowPerson takes an hour to refuse.
type slowPerson struct{ Person }

func ponder() session.Choice {
	time.Sleep(time.Hour)
	return session.Refuse
}

func (slowPerson) AllowHost(context.Context, link.Destination, string) session.Choice {
	return ponder()
}
func (slowPerson) Grant(context.Context, project.Grant) session.Choice    { return ponder() }
func (slowPerson) Login(context.Context, string, []string) session.Choice { return ponder() }
func (slowPerson) AcceptRemotes(context.Context, []string) bool           { return ponder() != session.Refuse }

// delegating is a model that invokes a sub-agent, and then ends.
type delegating struct{}

func (delegating) Complete(_ context.Context, request model.Request) (response model.Response, _ error) {
	response.Message.Role = chat.Assistant
	if len(request.Messages) > 1 {
		response.Message.Text = "done"
	} else {
		response.Message.Calls = []chat.Call{{ID: "errand", Name: policy.AgentTool, Args: `{"agent_name": "brief", "prompt": "work"}`}}
	}
	return response, nil
}

// nowhere is the workplace of a session that has none.
type nowhere struct{ session.Workplace }

func (nowhere) Stale() (string, bool)                                    { return "", false }
func (nowhere) BeforeCall(context.Context, chat.Call, policy.Call) error { return nil }
func (nowhere) AfterCall(context.Context, policy.Call, chat.Result)      {}
func (nowhere) Notes() []string                                          { return nil }

func TestASubagentsTimeStandsStillWhileTheSandboxAsks(t *testing.T) {
	reach := func(string) []string { return nil }
	for name, wait := range map[string]func(context.Context, *Task){
		"host":    func(ctx context.Context, t *Task) { t.askHost(ctx, link.Destination{}, "") },
		"folder":  func(ctx context.Context, t *Task) { t.askGrant(ctx, project.Grant{Kind: project.Mount}, reach) },
		"login":   func(ctx context.Context, t *Task) { t.askGrant(ctx, project.Grant{Kind: project.Login}, reach) },
		"remotes": func(ctx context.Context, t *Task) { t.askRemotes(ctx, nil) },
	} {
		for _, working := range []time.Duration{50 * time.Second, 70 * time.Second} {
			synctest.Test(t, func(t *testing.T) {
				task, stopped := &Task{person: slowPerson{}}, errors.New("the sub-agent never ran")
				task.Session = session.New(session.Options{
					Model: delegating{}, Policy: policy.Policy{Mode: policy.Yolo}, Workplace: nowhere{},
					Agents: []agents.Agent{{Name: "brief", MaxTurns: 5, Timeout: time.Minute}},
					Delegate: func(ctx context.Context, _ agent.Host) error {
						wait(ctx, task)
						time.Sleep(working)
						stopped = context.Cause(ctx)
						return errors.New("it has done its work")
					},
					Instructions: func() string { return "" },
					Redact:       func(text string) string { return text },
					Save:         func([]chat.Message) error { return nil },
					Addons:       func(context.Context) []session.Addon { return nil },
					Emit:         func(session.Event) {},
				})
				err := task.Session.Run(t.Context(), "go", func(ctx context.Context, host agent.Host, prompt string) error {
					return agent.New(host, chat.Setting{Dir: t.TempDir()}, nil).Run(ctx, prompt)
				})
				if err != nil || (stopped != nil) != (working > time.Minute) {
					t.Errorf("after a question about a %s and %v of work: %v, %v", name, working, stopped, err)
				}
			})
		}
	}
}

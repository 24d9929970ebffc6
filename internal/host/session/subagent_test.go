package session

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"iflow/agent"
	"iflow/internal/host/addons/agents"
	"iflow/internal/host/policy"
	"iflow/internal/shared/chat"
)

func TestASubagentsTimeStandsStillDuringAQuestion(t *testing.T) {
	for working, want := range map[time.Duration]string{50 * time.Second: "finished", 70 * time.Second: "it took more than 1m0s"} {
		synctest.Test(t, func(t *testing.T) {
			invocation := say("")
			invocation.Message.Calls = []chat.Call{{ID: "errand", Name: policy.AgentTool, Args: `{"agent_name": "brief", "prompt": "work"}`}}
			f := newFixture(Options{Policy: policy.Policy{Interactive: true}, Agents: []agents.Agent{{Name: "brief", MaxTurns: 5, Timeout: time.Minute}},
				Approver: func(ctx context.Context, _ Question) (Answer, error) {
					time.Sleep(time.Hour)
					return Answer{Choice: Once}, ctx.Err()
				},
				Delegate: func(ctx context.Context, host agent.Host) error {
					time.Sleep(working / 2)
					if err := obedient(ctx, host, ""); err != nil {
						return err
					}
					time.Sleep(working / 2)
					return ctx.Err()
				},
			}, invocation, calling("asked about"), say("finished"))
			setting := chat.Setting{Dir: t.TempDir()}
			f.mustRun(t, "go", func(ctx context.Context, host agent.Host, prompt string) error {
				return agent.New(host, setting, nil).Run(ctx, prompt)
			})
			if got := eventsOf[ToolFinished](f)[0].Result.Text; !strings.Contains(got, want) {
				t.Errorf("after %v of work, the result is %q", working, got)
			}
		})
	}
}

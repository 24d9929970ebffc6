package editor

import (
	"context"
	"errors"
	"strings"

	"github.com/coder/acp-go-sdk"

	"iflow/internal/host/config"
	"iflow/internal/host/session"
	"iflow/internal/shared/hint"
)

// Prompt works on one. The library ends ctx at a cancellation, or at the session's next prompt.
func (s *server) Prompt(ctx context.Context, request acp.PromptRequest) (acp.PromptResponse, error) {
	th, err := s.find(request.SessionId)
	if err != nil {
		return acp.PromptResponse{}, rpcError(err)
	}
	p, err := th.readPrompt(request.Prompt)
	if err != nil {
		return acp.PromptResponse{}, rpcError(err)
	}
	ctx, release := th.during(ctx)
	defer release()
	th.working.Lock()
	defer th.working.Unlock()
	if ctx.Err() != nil {
		return acp.PromptResponse{StopReason: acp.StopReasonCancelled}, nil
	}
	defer th.feed.beginTurn()()

	err = th.work(ctx, p)
	th.reportNews()
	th.offerCommands() // one may have been written just now
	switch {
	case ctx.Err() != nil, errors.Is(err, context.Canceled):
		return acp.PromptResponse{StopReason: acp.StopReasonCancelled}, nil
	case errors.Is(err, session.ErrTurnLimit):
		cause, _ := hint.Split(err)
		th.warn(cause + "\nhint: send another prompt to go on, or raise maxSessionTurns")
		return acp.PromptResponse{StopReason: acp.StopReasonMaxTurnRequests}, nil
	}
	return acp.PromptResponse{StopReason: acp.StopReasonEndTurn}, rpcError(err)
}

// during returns a context that also ends with the session.
func (th *thread) during(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(th.alive, cancel)
	if th.alive.Err() != nil {
		cancel()
	}
	return ctx, func() { stop(); cancel() }
}

func (th *thread) work(ctx context.Context, p prompt) error {
	th.awaitEarlyStart(ctx)
	if c, args, found := commandIn(p.line); found && p.typed {
		return th.serve(ctx, c, args)
	}
	t, err := th.open(ctx)
	if err == nil {
		err = t.Enclose(ctx, p.enclosures, p.mixed)
	}
	if err == nil {
		_, err = t.Prompt(ctx, p.line)
	}
	return err
}

// reportNews shows the sandbox's report when that has changed. An editor shows
// nothing of an agent that it is ending, so the report cannot wait until then.
func (th *thread) reportNews() {
	t := th.task.Load()
	if t == nil || th.alive.Err() != nil {
		return
	}
	report := t.Report(th.alive)
	if report == nil {
		return
	}
	text := report.String()
	if eventful := strings.Contains(text, "\n") || t.Sandbox().Open; text != th.reported && (eventful || th.reported != "") {
		th.reported = text
		th.feed.report(text)
	}
}

// ChooseModel implements [task.Person]. A key should not pass through an editor's chat.
func (*thread) ChooseModel(_ context.Context, _ *config.Config, cause error) (*config.Config, error) {
	return nil, cause
}

// Retry implements [task.Person]. The editor shows the error, and the next prompt goes on.
func (*thread) Retry(_ context.Context, cause error) error { return cause }

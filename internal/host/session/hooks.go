package session

import (
	"context"
	"slices"

	"iflow/internal/host/addons/hooks"
	"iflow/internal/host/model"
	"iflow/internal/host/policy"
	"iflow/internal/shared/chat"
)

// hookCall lets the hooks forbid a call or change its arguments, before the
// policy has judged it.
func (h *host) hookCall(ctx context.Context, j *judgement) (hooks.Outcome, error) {
	out, err := h.opts.Hooks.Fire(ctx, hooks.Input{Event: hooks.BeforeTool, Tool: &j.Call})
	if err != nil || out.Denial != "" || out.Args == "" {
		return out, err
	}
	raw := chat.Call{ID: j.raw.ID, Name: j.raw.Name, Args: out.Args}
	if call, err := h.understand(raw); err != nil {
		out.Denial = "a hook changed the arguments, but " + err.Error()
	} else {
		j.raw, j.Call, j.rewritten = raw, call, true
	}
	return out, nil
}

// hookQuestion tells the hooks that a person is about to be asked.
func (h *host) hookQuestion(ctx context.Context, call policy.Call) error {
	_, err := h.opts.Hooks.Fire(ctx, hooks.Input{Event: hooks.Notification, NotificationType: "ToolPermission",
		Message: "iflow needs your permission to use " + call.Tool})
	return err
}

// hookResult lets the hooks withhold a result, and returns what they add to it. It is
// withheld as well if they could not finish.
func (h *host) hookResult(call policy.Call, result *chat.Result) (advice string, err error) {
	out, err := h.opts.Hooks.Fire(h.ctx, hooks.Input{Event: hooks.AfterTool, Tool: &call,
		Result: &hooks.ToolResult{Text: result.Text, Display: result.Text, Error: string(result.Failure)}})
	if err != nil {
		out.Denial = err.Error()
	}
	if out.Denial != "" {
		result.Text, result.Images = "The call ran, but its result is withheld. "+out.Denial, nil
	}
	return fromHook(out.Context), err
}

// askWithHooks is [Session.ask] for a turn of the conversation itself.
func (s *Session) askWithHooks(ctx context.Context, req model.Request) (res model.Response, err error) {
	set := s.opts.Hooks
	if !slices.ContainsFunc([]hooks.Event{hooks.BeforeToolSelection, hooks.BeforeModel, hooks.AfterModel}, set.Has) {
		return s.ask(ctx, req)
	}
	request, say := hooks.NewRequest(s.opts.ModelName, req.Messages), req.OnText
	fire := func(event hooks.Event, response *hooks.Response) (hooks.Outcome, error) {
		out, err := set.Fire(ctx, hooks.Input{Event: event, Request: request, Response: response})
		if err == nil {
			err = out.Refusal()
		}
		return out, err
	}

	out, err := fire(hooks.BeforeToolSelection, nil)
	if err != nil {
		return res, err
	}
	if out.Tools != nil {
		req.Brief.Tools = slices.DeleteFunc(slices.Clone(req.Brief.Tools), func(t chat.Tool) bool { return !slices.Contains(out.Tools, t.Name) })
	}
	if out, err = fire(hooks.BeforeModel, nil); err != nil {
		return res, err
	}
	switch {
	case out.Response != nil:
		res.Message = chat.Message{Role: chat.Assistant, Text: out.Response.Text()}
	case !set.Has(hooks.AfterModel):
		return s.ask(ctx, req)
	default:
		req.OnText, req.OnReasoning = func(string) {}, func(string) {} // until the hooks have seen it
		if res, err = s.ask(ctx, req); err != nil {
			return res, err
		}
		if out, err = fire(hooks.AfterModel, hooks.NewResponse(res.Message.Text)); err != nil {
			return res, err
		}
		if out.Response != nil {
			res.Message.Text, res.Message.Source.Blocks = out.Response.Text(), nil // which hold the old text
		}
	}
	if res.Message.Text != "" {
		say(res.Message.Text)
	}
	return res, nil
}

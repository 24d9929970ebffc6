package session

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"iflow/internal/host/model"
	"iflow/internal/host/policy"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
)

const (
	// maxReminders is how often in a row the model is asked to finish a reply.
	maxReminders = 3
	// maxRecoveries is how often one request is shortened after a refusal.
	maxRecoveries = 4
)

// nextReply adds what the agent says to the conversation, and returns the calls to make next.
func (h *host) nextReply(ctx context.Context, turn chat.Turn) (chat.Reply, error) {
	if err := checkTurn(turn); err != nil {
		return chat.Reply{}, err
	}
	if turn.Brief != nil {
		h.offered = *turn.Brief
	}
	var open chat.Reply
	for _, c := range h.calls {
		if c.open() {
			open.Calls = append(open.Calls, c.Call)
		}
	}
	if h.handedOver {
		h.handedOver = false
		return open, nil
	}
	if open.Calls != nil {
		return chat.Reply{}, violation("it asked for a reply before answering every call")
	}
	h.addons = slices.Concat(h.opts.Addons(ctx), h.agentTool())
	h.history.brief = h.brief()
	if again := h.resumeCalls(turn); again != nil {
		return chat.Reply{Calls: again}, nil
	}
	switch {
	case turn.Text == "":
	case h.turns == 0 && h.role == nil:
		if h.steers {
			h.history.steer(turn.Text + steered + h.advice)
		} else {
			h.history.addPrompt(turn.Text + h.advice)
		}
		h.advice = ""
		h.addEnclosed()
		if read := h.readIncluded(); read != nil {
			return chat.Reply{Calls: read}, nil
		}
	default:
		h.remind(turn.Text)
	}

	if h.hasYielded = h.yields(); h.hasYielded {
		return chat.Reply{}, nil
	}
	h.history.state(h.rules())
	h.save()
	reply, err := h.wholeReply(ctx)
	if errors.Is(err, model.ErrTooLong) {
		h.history.dropUnansweredPrompt()
	}
	for _, c := range reply.Calls {
		h.calls = append(h.calls, &call{Call: c})
	}
	return chat.Reply{Calls: reply.Calls}, err
}

// brief returns the agent's brief without the tools that are denied outright. It
// is the same in every mode, since any change costs the provider's cache.
func (s *Session) brief() chat.Brief {
	modes := s.Policy().InEveryMode()
	tools := slices.DeleteFunc(slices.Clone(s.offered.Tools), func(t chat.Tool) bool {
		return !slices.ContainsFunc(modes, func(p policy.Policy) bool { return p.Offers(t.Name) })
	})
	for _, a := range s.addons {
		if slices.ContainsFunc(modes, func(p policy.Policy) bool { return p.OffersAddon(a.Identity) }) {
			tools = append(tools, a.Tool)
		}
	}
	if s.role != nil {
		return s.narrow(chat.Brief{Tools: tools})
	}
	return chat.Brief{System: s.offered.System + s.opts.Instructions(), Tools: tools}
}

// rules says what the sandbox and the approval mode allow at present.
func (s *Session) rules() string {
	return "- " + strings.Join(append(slices.Clone(s.offered.Rules), s.Policy().Instructions()), "\n- ")
}

// remind speaks to the model in the user's place, and lets the user see it.
func (h *host) remind(text string) {
	h.history.add(chat.Message{Role: chat.User, Text: text})
	h.opts.Emit(Notice{"told the model: " + clip(text, 500)})
}

// wholeReply takes turns until there is a reply that is neither empty nor cut
// off, since the agent would take either for the end of its work.
func (h *host) wholeReply(ctx context.Context) (chat.Message, error) {
	for reminders := 0; ; reminders++ {
		res, err := h.takeTurn(ctx)
		if err != nil {
			return chat.Message{}, err
		}
		empty := strings.TrimSpace(res.Message.Text) == "" && len(res.Message.Calls) == 0
		if !empty {
			h.history.add(res.Message)
			h.measureContext()
			h.opts.Emit(Replied{res.Message.Text})
		}
		switch {
		case !empty && !res.Truncated:
			return res.Message, nil
		case reminders == maxReminders:
			return chat.Message{}, hint.Errorf("model %s: %d replies in a row were empty or cut off", h.opts.ModelName, reminders+1).
				Try("raise the server's output limit, or choose another model in IFLOW_MODEL_NAME")
		case res.LostCalls > 0:
			h.remind("Your reply ran into the output limit, so none of its tool calls ran. Do the work in smaller calls.")
		case res.Truncated:
			h.remind("Your reply ran into the output limit. Continue exactly where it stopped.")
		default:
			h.remind("Your reply was empty. Go on with the task, or give your answer if it is done.")
		}
	}
}

// takeTurn gets one reply, and makes room for it in the context if need be.
func (h *host) takeTurn(ctx context.Context) (model.Response, error) {
	if limit := h.opts.MaxTurns; limit > 0 && h.turns >= limit {
		return model.Response{}, hint.Errorf("%w: the model had not finished after turn %d", ErrTurnLimit, limit).
			Try("the work so far is kept; go on with --continue, or raise --max-turns (maxSessionTurns)")
	}
	h.turns++
	if err := h.compressIfDue(ctx); err != nil {
		return model.Response{}, err
	}
	for recoveries := 0; ; recoveries++ {
		res, err := h.continueHistory(ctx)
		if errors.Is(err, model.ErrRefused) && h.turns == 1 {
			return h.withoutLastExchange(ctx, err)
		}
		if !errors.Is(err, model.ErrTooLong) || recoveries == maxRecoveries {
			return res, err
		}
		shorter, compressErr := h.compressAfterRefusal(ctx)
		if compressErr != nil {
			return res, compressErr
		}
		if !shorter {
			return res, err
		}
	}
}

func (h *host) continueHistory(ctx context.Context) (model.Response, error) {
	res, err := h.askWithHooks(ctx, model.Request{
		Brief:       h.history.brief,
		Messages:    h.history.messages,
		OnText:      func(text string) { h.opts.Emit(Said{text}) },
		OnReasoning: func(text string) { h.opts.Emit(Thought{text}) },
	})
	if res.StaleReasoning {
		h.history.dropReasoning(0)
	}
	if err == nil {
		h.history.calibrate(res.Usage.Prompt)
	}
	return res, err
}

// withoutLastExchange answers the refusal of a new prompt that follows something
// which never had a reply. The server may have objected to that, and would then
// refuse every prompt to come. It is left out only if that helps.
func (h *host) withoutLastExchange(ctx context.Context, refusal error) (model.Response, error) {
	whole := h.history
	if !h.history.setAsideUnanswered() {
		return model.Response{}, refusal
	}
	h.history.state(h.rules())
	res, err := h.continueHistory(ctx)
	if err != nil {
		h.history = whole
		return res, refusal
	}
	h.opts.Emit(Notice{"the model server refused the end of the earlier work, so the conversation goes on without it"})
	return res, nil
}

func (s *Session) ask(ctx context.Context, req model.Request) (model.Response, error) {
	if err := (Stats{Cost: s.opts.Budget.Spent()}).Within(s.opts.MaxCost); err != nil {
		return model.Response{}, hint.Or(err, "the work so far is kept; go on with --continue, or raise --max-cost")
	}
	req.OnNotice = func(text string) { s.opts.Emit(Notice{text}) }
	start := time.Now()
	res, err := s.opts.Model.Complete(ctx, req)
	s.meter.countRequest(res, err, time.Since(start))
	s.opts.Budget.add(res.Cost)
	return res, err
}

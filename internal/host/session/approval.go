package session

import (
	"context"
	"fmt"

	"iflow/agent/tools"
	"iflow/internal/host/policy"
	"iflow/internal/shared/chat"
)

// Question asks a person whether a call may run. Its text comes from the model
// or the project, and is not safe to display as it is.
type Question struct {
	// Call has the tool, the arguments and, as its subject, the whole command or the path.
	Call policy.Call
	// Diff is what an edit would change, unless that cannot be worked out.
	Diff string
	// Plan and PlanFile are set when the model asks to leave plan mode. The file
	// may be edited before the answer.
	Plan, PlanFile string
	// Reason says why the call needs approval, and Rule is the rule that asks, if one does.
	Reason string
	Rule   *policy.Rule
	// Choices are the answers on offer, and Covers is what the lasting ones would allow.
	Choices []Choice
	Covers  []*policy.Rule
	// Revise returns the question as it would be with other arguments, for a
	// person who edits them. It may be called until the answer is given.
	Revise func(args string) (Question, error)
}

// Choice is a kind of answer.
type Choice int

// The choices. One that was not on offer counts as Once.
const (
	Refuse Choice = iota
	Once
	ForRun
	Always
)

// Answer is a person's reply to a [Question].
type Answer struct {
	Choice Choice
	// Args, if set, is a JSON object that replaces the call's arguments, for this once.
	Args string
	// Reason tells the model why the call is refused.
	Reason string
}

// Approver blocks until a person answers or ctx ends. It gets one question at a
// time, and may call [Session.SetMode]. An error ends the work on the prompt.
type Approver func(ctx context.Context, question Question) (Answer, error)

// judge is who gave a verdict.
type judge string

const (
	byMode    judge = "mode"
	byRule    judge = "rule"
	byConseca judge = "conseca"
	byUser    judge = "user"
	byHook    judge = "hook"
)

// hearing is a call on its way to a verdict.
type hearing struct {
	raw chat.Call
	policy.Call
	policy.Decision
	by     judge
	edited bool
	again  bool
	// rewritten says that a hook has changed the arguments.
	rewritten bool
	// preview is the edit that the person saw.
	preview *tools.Preview
}

func (hr *hearing) leavesPlan() bool { return hr.Server == "" && hr.Tool == policy.ExitPlanTool }

func (hr *hearing) decide(by judge, outcome policy.Outcome, reason string) {
	hr.by, hr.Decision = by, policy.Decision{Outcome: outcome, Reason: reason}
}

func (hr *hearing) follow(d policy.Decision) {
	if hr.Decision, hr.by = d, byMode; d.Rule != nil {
		hr.by = byRule
	}
}

// hear brings a call to a verdict: by the hooks, the policy, the model's check and
// then a person.
func (h *host) hear(ctx context.Context, hr *hearing) error {
	hooked, err := h.hookCall(ctx, hr)
	if err != nil {
		return err
	}
	switch hr.follow(h.Policy().Judge(hr.Call)); {
	case hooked.Denial != "":
		hr.decide(byHook, policy.Deny, hooked.Denial)
	case hooked.Doubt != "" && hr.Outcome == policy.Allow:
		hr.decide(byHook, policy.Ask, "approval is wanted by the "+hooked.Doubt)
	}
	if h.opts.Conseca && hr.Outcome != policy.Deny {
		if outcome, reason := h.conseca(ctx, hr.Call); outcome < hr.Outcome {
			hr.decide(byConseca, outcome, reason)
		}
	}
	// Whoever has just taken a change back does not want it made again unasked.
	if hr.again && hr.Outcome == policy.Allow && hr.Effect != chat.Reads && h.opts.Approver != nil {
		hr.decide(byMode, policy.Ask, "the call is proposed again")
	}
	if hr.Outcome != policy.Ask {
		return nil
	}
	if h.opts.Approver == nil {
		hr.Outcome = policy.Deny
		return nil
	}
	return h.askPerson(ctx, hr)
}

func (h *host) askPerson(ctx context.Context, hr *hearing) error {
	q := Question{Call: hr.Call, Reason: hr.Reason, Rule: hr.Rule, Choices: []Choice{Refuse, Once}}
	q.Revise = h.reviser(hr, q)
	if err := h.illustrate(hr, &q); err != nil {
		hr.decide(byMode, policy.Deny, err.Error())
		return nil
	}
	var approval *policy.Approval
	if !h.opts.AskEachTime {
		approval = h.Policy().Approval(hr.Call)
	}
	if approval != nil {
		q.Choices, q.Covers = append(q.Choices, ForRun), approval.Rules
		if h.opts.ApprovalsFile != "" {
			q.Choices = append(q.Choices, Always)
		}
	}
	if err := h.hookQuestion(ctx, hr.Call); err != nil {
		return err
	}
	answer, err := h.opts.Approver(ctx, q)
	switch {
	case err != nil:
		return err
	case answer.Choice == Refuse && answer.Reason == "":
		hr.decide(byUser, policy.Deny, "the user refused")
	case answer.Choice == Refuse:
		hr.decide(byUser, policy.Deny, fmt.Sprintf("the user refused, saying %q", answer.Reason))
	default:
		h.accept(hr, answer.Args)
		if hr.Outcome == policy.Allow && !hr.edited && approval != nil && answer.Choice >= ForRun {
			h.remember(approval, answer.Choice == Always)
		}
	}
	return nil
}

func (h *host) reviser(hr *hearing, bare Question) func(string) (Question, error) {
	return func(args string) (q Question, err error) {
		other := hearing{raw: chat.Call{ID: hr.raw.ID, Name: hr.raw.Name, Args: args}}
		if other.Call, err = h.understand(other.raw); err != nil {
			return q, err
		}
		q = bare
		q.Call, q.Revise = other.Call, h.reviser(hr, bare)
		err = h.illustrate(&other, &q)
		return q, err
	}
}

// accept takes a person's consent. It cannot lift a denial, which the new
// arguments, or a change of mode meanwhile, may have brought.
func (h *host) accept(hr *hearing, args string) {
	hr.decide(byUser, policy.Allow, "")
	if args != "" {
		edited := chat.Call{ID: hr.raw.ID, Name: hr.raw.Name, Args: args}
		call, err := h.understand(edited)
		if err != nil {
			hr.decide(byUser, policy.Deny, "the user changed the arguments, but "+err.Error())
			return
		}
		hr.raw, hr.Call, hr.edited, hr.preview = edited, call, true, nil
	}
	if d := h.Policy().Judge(hr.Call); d.Outcome == policy.Deny && !hr.leavesPlan() {
		hr.follow(d)
	}
}

func (h *host) remember(approval *policy.Approval, save bool) {
	h.governing.Lock()
	h.policy = h.policy.With(approval.Rules...)
	h.governing.Unlock()
	if save && h.opts.ApprovalsFile != "" {
		if err := approval.Save(h.opts.ApprovalsFile); err != nil {
			h.opts.Emit(Notice{"the approval holds for this run, but was not saved: " + err.Error()})
		}
	}
}

// Policy returns the policy as it now is, with the mode and this run's approvals.
func (s *Session) Policy() policy.Policy {
	s.governing.Lock()
	defer s.governing.Unlock()
	return s.policy
}

// SetMode changes the approval mode from the next call on. It does not wait for
// Run, and fails for a mode that the policy forbids.
func (s *Session) SetMode(mode policy.Mode) (err error) {
	s.governing.Lock()
	defer s.governing.Unlock()
	s.policy, err = s.policy.InMode(mode)
	return err
}

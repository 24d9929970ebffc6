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
	// CallID is that of its [ToolStarted], if it has had one.
	CallID string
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

// decider is who gave a verdict.
type decider string

const (
	byMode    decider = "mode"
	byRule    decider = "rule"
	byConseca decider = "conseca"
	byUser    decider = "user"
	byHook    decider = "hook"
)

// judgement is a call on its way to a verdict.
type judgement struct {
	raw chat.Call
	policy.Call
	policy.Decision
	by     decider
	edited bool
	again  bool
	// doubt, if set, is why a person must be asked in any case.
	doubt string
	// rewritten says that a hook has changed the arguments.
	rewritten bool
	// preview is the edit that the person saw.
	preview *tools.Preview
}

func (j *judgement) leavesPlan() bool { return j.Server == "" && j.Tool == policy.ExitPlanTool }

func (j *judgement) decide(by decider, outcome policy.Outcome, reason string) {
	j.by, j.Decision = by, policy.Decision{Outcome: outcome, Reason: reason}
}

func (j *judgement) follow(d policy.Decision) {
	if j.Decision, j.by = d, byMode; d.Rule != nil {
		j.by = byRule
	}
}

func (j *judgement) decision() Decision {
	switch {
	case j.Outcome != policy.Allow:
		return Rejected
	case j.edited:
		return Modified
	case j.by == byUser:
		return Accepted
	}
	return AutoAccepted
}

// changeNote tells the model if its call did not run as it was made.
func (j *judgement) changeNote() string {
	who := "The user"
	switch {
	case j.edited:
	case j.rewritten:
		who = "A hook"
	default:
		return ""
	}
	return "[" + who + " changed the arguments to " + clip(j.raw.Args, maxResultBytes/16) + "]\n"
}

// A Refusal is the error of [Session.Permit] for a call that was judged and may not run.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Permit judges a call that is not the model's, such as one in a custom command,
// just as if it were. It returns the call's subject, which the person who was asked
// may have changed. With a doubt, they are asked even if the policy allows it. It waits for Run.
func (s *Session) Permit(ctx context.Context, raw chat.Call, doubt string) (subject string, err error) {
	s.running.Lock()
	defer s.running.Unlock()
	h, j := newHost(ctx, s), &judgement{raw: raw, doubt: doubt}
	defer h.cancel()
	if j.Call, err = policy.Understand(raw); err == nil {
		err = h.judge(ctx, j)
	}
	if err != nil {
		return "", err
	}
	if h.logVerdict(j); j.Outcome != policy.Allow {
		return "", Refusal(j.Reason)
	}
	return j.Subject, nil
}

// judge brings a call to a verdict: by the hooks, the policy, the model's check and
// then a person.
func (h *host) judge(ctx context.Context, j *judgement) error {
	hooked, err := h.hookCall(ctx, j)
	if err != nil {
		return err
	}
	switch j.follow(h.Policy().Judge(j.Call)); {
	case hooked.Denial != "":
		j.decide(byHook, policy.Deny, hooked.Denial)
	case h.role != nil && !h.role.tools.Permits(j.Call):
		j.decide(byRule, policy.Deny, fmt.Sprintf("it is not among what the agent %s may do", h.role.Name))
	case hooked.Doubt != "" && j.Outcome == policy.Allow:
		j.decide(byHook, policy.Ask, "approval is wanted by the "+hooked.Doubt)
	case j.doubt != "" && j.Outcome == policy.Allow:
		j.decide(byMode, policy.Ask, j.doubt)
	}
	if h.opts.Conseca && j.Outcome != policy.Deny {
		if outcome, reason := h.conseca(ctx, j.Call); outcome < j.Outcome {
			j.decide(byConseca, outcome, reason)
		}
	}
	// Whoever has just taken a change back does not want it made again unasked.
	if j.again && j.Outcome == policy.Allow && j.Effect != chat.Reads && h.opts.Approver != nil {
		j.decide(byMode, policy.Ask, "the call is proposed again")
	}
	if j.Outcome != policy.Ask {
		return nil
	}
	if h.opts.Approver == nil {
		j.Outcome = policy.Deny
		return nil
	}
	return h.askPerson(ctx, j)
}

func (h *host) askPerson(ctx context.Context, j *judgement) error {
	q := Question{Call: j.Call, CallID: j.raw.ID, Reason: j.Reason, Rule: j.Rule, Choices: []Choice{Refuse, Once}}
	q.Revise = h.reviser(j, q)
	if err := h.addPreview(j, &q); err != nil {
		j.decide(byMode, policy.Deny, err.Error())
		return nil
	}
	var approval *policy.Approval
	if !h.opts.AskEachTime {
		approval = h.Policy().Approval(j.Call)
	}
	if approval != nil {
		q.Choices, q.Covers = append(q.Choices, ForRun), approval.Rules
		if h.opts.ApprovalsFile != "" {
			q.Choices = append(q.Choices, Always)
		}
	}
	if err := h.hookQuestion(ctx, j.Call); err != nil {
		return err
	}
	answered := h.Asking()
	answer, err := h.opts.Approver(ctx, q)
	switch answered(); {
	case err != nil:
		return err
	case answer.Choice == Refuse && answer.Reason == "":
		j.decide(byUser, policy.Deny, "the user refused")
	case answer.Choice == Refuse:
		j.decide(byUser, policy.Deny, fmt.Sprintf("the user refused, saying %q", answer.Reason))
	default:
		h.accept(j, answer.Args)
		if j.Outcome == policy.Allow && !j.edited && approval != nil && answer.Choice >= ForRun {
			h.remember(approval, answer.Choice == Always)
		}
	}
	return nil
}

func (h *host) reviser(j *judgement, bare Question) func(string) (Question, error) {
	return func(args string) (q Question, err error) {
		other := judgement{raw: chat.Call{ID: j.raw.ID, Name: j.raw.Name, Args: args}}
		if other.Call, err = h.understand(other.raw); err != nil {
			return q, err
		}
		q = bare
		q.Call, q.Revise = other.Call, h.reviser(j, bare)
		err = h.addPreview(&other, &q)
		return q, err
	}
}

// accept takes a person's consent. It cannot lift a denial, which the new
// arguments, or a change of mode meanwhile, may have brought.
func (h *host) accept(j *judgement, args string) {
	j.decide(byUser, policy.Allow, "")
	if args != "" {
		edited := chat.Call{ID: j.raw.ID, Name: j.raw.Name, Args: args}
		call, err := h.understand(edited)
		if err != nil {
			j.decide(byUser, policy.Deny, "the user changed the arguments, but "+err.Error())
			return
		}
		j.raw, j.Call, j.edited, j.preview = edited, call, true, nil
	}
	if d := h.Policy().Judge(j.Call); d.Outcome == policy.Deny && !j.leavesPlan() {
		j.follow(d)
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
	if s.lent != nil {
		return s.policy.With(s.lent...)
	}
	return s.policy
}

// Lend adds rules to the policy, in place of those that were lent before.
func (s *Session) Lend(rules []*policy.Rule) {
	s.governing.Lock()
	defer s.governing.Unlock()
	s.lent = rules
}

// SetMode changes the approval mode from the next call on. It does not wait for
// Run, and fails for a mode that the policy forbids.
func (s *Session) SetMode(mode policy.Mode) (err error) {
	s.governing.Lock()
	defer s.governing.Unlock()
	s.policy, err = s.policy.InMode(mode)
	return err
}

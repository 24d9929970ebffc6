// Package policy decides which tool calls may run.
//
// A [Policy] is a value: a mode, tool lists and rules. [Policy.Judge] is the
// place to begin, and [ParseRules] reads a policy file.
//
// Policy catches mistakes; the sandbox is the boundary. Any allowed program can
// do more than its name says, and only a guest in good order obeys a verdict.
package policy

import (
	"cmp"
	"errors"
	"slices"
)

// Outcome is what a policy makes of a call.
type Outcome int

// The outcomes, from the strictest. Where there is nobody to ask, Ask means Deny.
const (
	Deny Outcome = iota
	Ask
	Allow
)

var outcomeNames = []string{Deny: "deny", Ask: "ask_user", Allow: "allow"}

// String returns the outcome as a policy file spells it.
func (o Outcome) String() string { return outcomeNames[o] }

// Decision is an outcome with its grounds.
type Decision struct {
	Outcome Outcome
	// Reason says why the call is not simply allowed, and what would allow it.
	Reason string
	// Rule is the rule that decided, or nil if the mode did.
	Rule *Rule
}

// Policy is all that bears on a verdict. The zero value is the default mode of
// a headless run with no sandbox and no rules.
type Policy struct {
	Mode Mode
	// Sandboxed is the caller's promise that commands run in a sandbox which
	// honours [Policy.ReadOnlyWorkspace].
	Sandboxed bool
	// Interactive means that a person can be asked, and can change the mode.
	Interactive bool
	// AutoAccept says whether commands that only read are allowed. If it is nil, they are
	// where they run in a sandbox and would otherwise interrupt a person.
	AutoAccept *bool

	// Dir is the project's folder and Plans that of its plan files, as real paths.
	Dir, Plans string
	// Forbidden holds the modes that may not be entered, each with the reason.
	Forbidden map[Mode]string

	// rules are in the order in which they are tried.
	rules []*Rule
	// excluded and, unless it is nil, core hold whatever the rules say.
	excluded, core []*Rule
	// coreBindsAll extends core to the tools that are not built in.
	coreBindsAll bool
}

// With returns the policy with more rules. Between rules of the same tier and
// priority, the stricter comes first.
func (p Policy) With(rules ...*Rule) Policy {
	p.rules = slices.Concat(p.rules, rules)
	slices.SortStableFunc(p.rules, func(a, b *Rule) int {
		return cmp.Or(cmp.Compare(b.Tier, a.Tier), cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Outcome, b.Outcome))
	})
	return p
}

// List returns the tool lists' entries and then the rules, in the order in which
// they are tried.
func (p Policy) List() []*Rule { return slices.Concat(p.excluded, p.core, p.rules) }

// InMode returns the policy in another mode.
func (p Policy) InMode(mode Mode) (Policy, error) {
	if !p.Interactive {
		return p, errors.New("a headless run keeps its approval mode, since its mounts depend on it")
	}
	if reason, forbidden := p.Forbidden[mode]; forbidden {
		return p, errors.New(reason)
	}
	p.Mode = mode
	return p, nil
}

// InEveryMode returns the policy in each mode that the run can come to be in.
func (p Policy) InEveryMode() []Policy {
	all := []Policy{p}
	for mode := range Mode(len(modeNames)) {
		if other, err := p.InMode(mode); err == nil && mode != p.Mode {
			all = append(all, other)
		}
	}
	return all
}

// ReadOnlyWorkspace reports whether nothing can allow a change during the run,
// in which case a sandbox must get a workspace that is read-only or thrown away.
func (p Policy) ReadOnlyWorkspace() bool {
	if p.Interactive {
		return false
	}
	return p.Mode == Plan || p.Mode == Default && !slices.ContainsFunc(p.rules, func(r *Rule) bool {
		return r.inForce(p) && r.AllowsChanges()
	})
}

// Offers reports whether the model should be told of a tool. It is not told of
// one that a list or rule denies whatever the arguments.
func (p Policy) Offers(tool string) bool {
	if tool == PatchTool {
		return p.offersPatches()
	}
	return (p.Interactive || !isPlanTool(tool) && tool != AskTool) && p.OffersAddon(Call{Tool: tool})
}

// OffersAddon is [Policy.Offers] for a tool that its name alone does not identify.
func (p Policy) OffersAddon(call Call) bool {
	names := func(r *Rule) bool { return r.inForce(p) && r.covers(call) }
	if p.limitedByCore(call) && !slices.ContainsFunc(p.core, names) {
		return false
	}
	return p.blanketDenial(call) == nil
}

// blanketDenial returns the rule that denies a tool whatever the arguments, if any.
func (p Policy) blanketDenial(call Call) *Rule {
	for _, r := range slices.Concat(p.excluded, p.rules) {
		switch {
		case !r.inForce(p) || !r.covers(call):
		case r.Outcome != Deny:
			return nil
		case !r.Narrow():
			return r
		}
	}
	return nil
}

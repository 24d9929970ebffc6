package policy

import (
	"cmp"
	"fmt"
	"slices"

	"iflow/internal/shared/chat"
)

const (
	permitEdits    = "run with --approval-mode auto_edit or --yolo to allow edits"
	permitCommands = "run with --yolo, or name the command in --allowed-tools, to allow it"
)

// Judge decides whether a call may run. It looks at the file system only to see
// where the call's path leads.
func (p Policy) Judge(c Call) Decision {
	switch {
	case c.is(PatchTool):
		return p.judgePatch(c)
	case c.is(ShellTool):
		return p.limit(c, p.narrowedTo(c).judgeLine())
	}
	return p.limit(c, p.narrowedTo(c).judge(p.views(c), p.byMode(c)))
}

// limit holds a decision to the call's ceiling.
func (p Policy) limit(c Call, d Decision) Decision {
	if limit := p.ceiling(c); limit.Outcome < d.Outcome || limit.Outcome == Ask && d.Outcome == Ask {
		return limit
	}
	return d
}

// ceiling is the most that any rule can give a call.
func (p Policy) ceiling(c Call) Decision {
	place := p.Place(c)
	switch {
	case c.is(EnterPlanTool), c.is(ExitPlanTool):
		return p.changeOfMode(c)
	case c.Effect == chat.Reads, place == PlanFile:
		return Decision{Outcome: Allow}
	case p.Mode == Plan && c.Effect == chat.Edits:
		return Decision{Outcome: Deny, Reason: "plan mode changes no files" + p.advise(permitEdits)}
	case p.Mode == Plan && c.Annotations["readOnlyHint"] == true:
		return Decision{Outcome: Ask, Reason: "only its server says that the tool changes nothing"}
	case p.Mode == Plan:
		return Decision{Outcome: Deny, Reason: "plan mode runs no commands" + p.advise("run with --yolo to allow commands")}
	case place == SettingsFile:
		return Decision{Outcome: Ask, Reason: "a change to iflow's own settings needs a person's approval in every mode" +
			p.advise("make it yourself, or in an interactive session")}
	case place == configFolder:
		return Decision{Outcome: Deny, Reason: "iflow obeys the files in .iflow and .gemini, so only the user changes them"}
	}
	return Decision{Outcome: Allow}
}

func (p Policy) changeOfMode(c Call) Decision {
	switch {
	case !p.Interactive:
		return Decision{Outcome: Deny, Reason: "nobody is here to approve a plan; give it as your answer"}
	case c.is(ExitPlanTool) && p.Mode == Plan:
		return Decision{Outcome: Ask, Reason: "the plan needs approval"}
	case c.is(ExitPlanTool), p.Mode == Plan, p.Mode == Yolo:
		return Decision{Outcome: Deny, Reason: fmt.Sprintf("%s has no use in %s mode", c.Tool, p.Mode)}
	}
	return Decision{Outcome: Allow}
}

// byMode is the decision where no rule matches.
func (p Policy) byMode(c Call) Decision {
	if c.is(MemoryTool) {
		return Decision{Outcome: Ask, Reason: "every later run obeys a memory, so saving one needs approval in every mode" +
			p.advise("name save_memory in --allowed-tools")}
	}
	switch {
	case c.is(FetchTool) && (p.Mode == Default || p.Mode == Plan) && !p.confined():
		return Decision{Outcome: Ask, Reason: "fetching a page needs approval" + p.advise("name web_fetch in --allowed-tools")}
	case c.Effect == chat.Reads, p.Mode == Yolo, p.Place(c) == PlanFile:
	case c.Effect == chat.Edits && p.Mode != AutoEdit:
		return Decision{Outcome: Ask, Reason: "editing a file needs approval" + p.advise(permitEdits)}
	case c.is(ShellTool) && !p.confined():
		return Decision{Outcome: Ask, Reason: "running a command needs approval" + p.advise(permitCommands)}
	case c.Effect != chat.Edits && !c.is(ShellTool):
		return Decision{Outcome: Ask, Reason: "this tool needs approval" + p.advise("run with --yolo, or name it in --allowed-tools")}
	}
	return Decision{Outcome: Allow}
}

// confined reports whether commands can change nothing, and so need no approval.
func (p Policy) confined() bool { return p.Sandboxed && p.ReadOnlyWorkspace() }

// advise adds the flag that helps, where there is nobody to ask.
func (p Policy) advise(advice string) string {
	if p.Interactive {
		return ""
	}
	return "; " + advice
}

func (p Policy) limitedByCore(c Call) bool {
	return p.core != nil && (c.builtIn() || p.coreBindsAll) && !isPlanTool(c.Tool)
}

// toolPolicy is a policy with only the entries and rules that are about one call's tool.
type toolPolicy struct {
	Policy
	call                  Call
	excluded, core, rules []*Rule
}

func (p Policy) narrowedTo(c Call) *toolPolicy {
	relevant := func(rules []*Rule) []*Rule {
		return slices.DeleteFunc(slices.Clone(rules), func(r *Rule) bool { return !r.inForce(p) || !r.covers(c) })
	}
	return &toolPolicy{p, c, relevant(p.excluded), relevant(p.core), relevant(p.rules)}
}

// first returns the first of rules that matches, or nil.
func (b *toolPolicy) first(rules []*Rule, views []view) *Rule {
	for _, r := range rules {
		if r.matches(views, b.call.is(ShellTool)) {
			return r
		}
	}
	return nil
}

// judge decides on one thing, seen in several views.
func (b *toolPolicy) judge(views []view, fallback Decision) Decision {
	if r := b.first(b.excluded, views); r != nil {
		return r.decision()
	}
	if b.limitedByCore(b.call) && b.first(b.core, views) == nil {
		return b.outsideCore(views[0].subject)
	}
	r := b.first(b.rules, views)
	if r == nil {
		return fallback
	}
	// A list's entry has a priority that its author did not choose, so it does not
	// beat a prohibition of these very arguments.
	if r.list != "" {
		prohibitions := slices.DeleteFunc(slices.Clone(b.rules), func(r *Rule) bool { return r.Outcome != Deny || !r.Narrow() })
		r = cmp.Or(b.first(prohibitions, views), r)
	}
	return r.decision()
}

func (b *toolPolicy) outsideCore(subject string) Decision {
	what := b.call.Tool
	if len(b.core) > 0 {
		what = fmt.Sprintf("%.200q", subject)
	}
	d := Decision{Outcome: Deny, Reason: what + " is not among coreTools"}
	if all := b.Policy.core; len(all) > 0 {
		d.Reason += " in " + all[0].Origin
	}
	return d
}

func (r *Rule) decision() Decision {
	d := Decision{Outcome: r.Outcome, Rule: r}
	source := "the rule at " + r.Origin
	if r.list != "" {
		source = string(r.list) + " in " + r.Origin
	}
	switch {
	case r.Outcome == Ask:
		d.Reason = source + " asks for approval"
	case r.Outcome == Deny && r.message != "":
		d.Reason = r.message + " (" + source + ")"
	case r.Outcome == Deny:
		d.Reason = source + " forbids it"
	}
	return d
}

package policy

import (
	"fmt"
	"slices"
	"strings"

	"iflow/internal/host/policy/internal/script"
)

// judgeLine decides on a shell command by all that it would run. The strictest
// decision wins, and between equals the first that a rule made.
func (b *toolPolicy) judgeLine() Decision {
	parsed, err := script.Parse(b.call.Subject)
	if err != nil {
		return Decision{Outcome: Deny, Reason: err.Error() + "; put it in a file, or split it"}
	}
	worst := Decision{Outcome: Allow}
	weigh := func(d Decision) {
		if d.Outcome < worst.Outcome || d.Outcome == worst.Outcome && worst.Rule == nil && (d.Rule != nil || d.Outcome == Allow) {
			worst = d
		}
	}
	fallback := b.byMode(b.call)
	var parts []view
	for _, c := range parsed.Commands {
		views := b.commandViews(c.Spellings, c.Guises)
		parts = append(parts, views...)
		weigh(b.judgeCommand(c, views, fallback))
	}
	// A pattern may be about a whole pipeline, as `curl .*\| *sh` is. One that fits
	// a part has had its say.
	compounds := b.commandViews(nil, parsed.Compounds)
	for _, r := range slices.Concat(b.excluded, b.rules) {
		if r.restricts() && r.matches(compounds, true) && !r.matches(parts, true) {
			weigh(r.decision())
		}
	}
	return worst
}

// restricts reports whether the rule singles out some calls for asking or denial.
func (r *Rule) restricts() bool { return r.Outcome != Allow && r.Narrow() }

func (b *toolPolicy) commandViews(spellings, guises []string) (views []view) {
	for i, text := range slices.Concat(spellings, guises) {
		views = append(views, view{text, b.call.jsonWith("command", text), i >= len(spellings)})
	}
	return views
}

func (b *toolPolicy) judgeCommand(c script.Command, views []view, fallback Decision) Decision {
	vouched := fallback.Outcome == Ask && (c.Wrapper || b.acceptsReaders() && onlyReads(c))
	if vouched {
		fallback = Decision{Outcome: Allow}
	}
	d := b.judge(views, fallback)
	if d.Outcome != Allow {
		return d
	}
	// Whether the permission was for this command alone, or for any.
	particular := d.Rule == nil && vouched || d.Rule != nil && d.Rule.Narrow()
	particular = particular && b.Mode != Yolo && !b.confined()
	text := c.Spellings[0]
	restrictions := slices.Concat(b.excluded, b.rules)

	if c.Doubt != "" {
		i := slices.IndexFunc(restrictions, (*Rule).restricts)
		switch reason := fmt.Sprintf("%.200q cannot be checked against the rules: %s", text, c.Doubt); {
		case i >= 0:
			return Decision{Ask, reason, restrictions[i]}
		case particular, b.limitedByCore(b.call) && !slices.ContainsFunc(b.core, func(r *Rule) bool { return !r.Narrow() }):
			return Decision{Outcome: Ask, Reason: reason}
		}
	}
	for _, r := range restrictions {
		if r == d.Rule || c.Open == "" {
			break
		}
		if r.Outcome != Allow && slices.ContainsFunc(r.prefixes, func(prefix string) bool { return strings.HasPrefix(prefix, c.Open+" ") }) {
			return Decision{Ask, fmt.Sprintf("%.200q has a computed argument, so it may be what the rule at %s is about", text, r.Origin), r}
		}
	}
	// Where nobody has allowed the command, it would be a way around the rules on edits.
	asEdit := b.Mode == AutoEdit && (d.Rule != nil || b.AutoAccept != nil)
	if c.Writes && particular && !c.Wrapper && !asEdit && (d.Rule == nil || !d.Rule.allowRedirection) {
		return Decision{Outcome: Ask, Reason: fmt.Sprintf("the output of %.200q goes into a file", text) +
			b.advise("set allowRedirection in its rule, or "+permitEdits)}
	}
	return d
}

// acceptsReaders reports whether a command that only reads needs no approval. Unless the
// user has asked for that, it must not become a way around a rule on reading files.
func (p Policy) acceptsReaders() bool {
	if p.AutoAccept != nil {
		return *p.AutoAccept
	}
	limitsReading := func(r *Rule) bool {
		return r.Outcome != Allow && r.inForce(p) && r.covers(Call{Tool: "read_file"}) && !r.covers(Call{Tool: ShellTool})
	}
	return p.Interactive && p.Sandboxed && !slices.ContainsFunc(slices.Concat(p.excluded, p.rules), limitsReading)
}

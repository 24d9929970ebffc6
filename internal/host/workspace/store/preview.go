package store

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// String is the preview. Names that could do harm on a terminal are quoted.
func (p *Plan) String() string {
	var b strings.Builder
	section := func(n int, line func(i int) string) {
		const shown = 40
		for i := range min(n, shown) {
			b.WriteString("  " + line(i) + "\n")
		}
		if n > shown {
			fmt.Fprintf(&b, "  and %d more\n", n-shown)
		}
	}
	// What would be lost comes first, so that it is not cut off.
	changes := slices.Clone(p.Changes)
	rank := func(c Change) int {
		return slices.Index([]bool{c.Conflict, c.Action == Delete, c.Action == Replace, true}, true)
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return rank(a) - rank(b) })
	section(len(changes), func(i int) string { return changes[i].String() })
	section(len(p.Refs), func(i int) string { return p.Refs[i].String() })
	if p.GitFiles > 0 && len(p.Refs) == 0 {
		b.WriteString("  git      the index, logs or objects\n")
	}
	section(len(p.Lost), func(i int) string { return "lost     " + p.Lost[i].String() })
	section(len(p.Kept), func(i int) string { return "leave    " + p.Kept[i].String() })
	return b.String()
}

func (c Change) String() string {
	line := fmt.Sprintf("%-8s %s", c.Action, quote(c.Path))
	if c.Conflict {
		line += " (changed since)"
	} else if c.Uncertain {
		line += " (changed between calls, perhaps by you)"
	}
	return line
}

func (o Omission) String() string { return quote(o.Path) + ": " + o.Why }

func quote(name string) string {
	if quoted := fmt.Sprintf("%q", name); quoted != `"`+name+`"` {
		return quoted
	}
	return name
}

// Title says what an undo takes back.
func (p *Plan) Title() string {
	run := p.Run
	when := run.Time.Local().Format("2006-01-02 15:04:05")
	title := "Undoing the run of " + when
	switch {
	case run.Unfinished:
		title = "Finishing the interrupted restore or undo of " + when
	case run.redo:
		title = "Undoing again what was redone on " + when
	case run.Restore:
		title = "Redoing what was taken back on " + when
	case run.Subject != "":
		subject, _, _ := strings.Cut(run.Subject, "\n")
		if subject = clip(subject, 80); subject != run.Subject {
			subject += "…"
		}
		title += ", " + strconv.Quote(subject) + ","
	}
	return title
}

// Notes returns what else should be known before an undo, in whole sentences.
func (p *Plan) Notes() (notes []string) {
	if p.Run.Passed > 0 {
		notes = append(notes, "This is not the last run: it passes over "+count(p.Run.Passed, "later run")+" that changed nothing.")
	}
	if p.Run.Killed {
		notes = append(notes, "The run was killed or is still going, so your own changes since then cannot be told from its.")
	}
	return notes
}

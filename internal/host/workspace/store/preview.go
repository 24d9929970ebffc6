package store

import (
	"fmt"
	"slices"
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

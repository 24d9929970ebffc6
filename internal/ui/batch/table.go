package batch

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"iflow/internal/host/session"
	"iflow/internal/host/task"
	"iflow/internal/host/task/roster"
	"iflow/internal/shared/plain"
)

// WriteTable prints a line for each task.
func WriteTable(w io.Writer, entries []roster.Entry) error {
	const promptWidth = 50
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tSTATE\tCHANGES\tCOST\tAGE\tPROMPT")
	for _, e := range entries {
		prompt := plain.Line(strings.Join(strings.Fields(e.Prompt), " "), promptWidth)
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", e.Name, e.State, changes(e), money(e.Cost, e.Unpriced), strings.TrimSuffix(task.Ago(e.Created), " ago"), prompt)
	}
	return table.Flush()
}

// WriteJSON prints one array.
func WriteJSON(w io.Writer, entries []roster.Entry) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(append([]roster.Entry{}, entries...))
}

// Summary counts the tasks in each state, and adds up their cost.
func Summary(entries []roster.Entry) string {
	counts, cost, unpriced := map[roster.State]int{}, 0.0, 0
	for _, e := range entries {
		counts[e.State]++
		cost, unpriced = cost+e.Cost, unpriced+e.Unpriced
	}
	var parts []string
	for _, state := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[state], " ", state))
	}
	return strings.Join(parts, ", ") + "; cost: " + money(cost, unpriced)
}

func changes(e roster.Entry) string {
	if e.Ended.IsZero() && len(e.Changes) == 0 { // they are counted when a run ends
		return "-"
	}
	var parts []string
	if len(e.Changes) > 0 || !e.Ignored {
		parts = append(parts, task.Count(len(e.Changes), "file"))
	}
	if e.Committed {
		parts = append(parts, "commits")
	}
	if e.Ignored {
		parts = append(parts, "ignored files")
	}
	return strings.Join(parts, ", ")
}

func money(cost float64, unpriced int) string {
	if cost == 0 && unpriced > 0 {
		return "unknown"
	}
	return session.Stats{Cost: cost, Unpriced: unpriced}.Money()
}

package terminal

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"iflow/internal/host/policy"
	"iflow/internal/ui/terminal/render"
	"iflow/internal/ui/terminal/screen"
)

func (a *app) skills(ctx context.Context, args string) error {
	if err := a.rereadDefinitions(ctx, "/skills", args); err != nil {
		return err
	}
	var rows []render.Row
	for _, s := range a.cfg().Definitions.Skills {
		row := render.Row{Label: "/" + s.Name, Text: shortened(s.Description) + "\nFrom " + a.tilde(s.Dir())}
		if !s.ForUser {
			row.Label = s.Name
		} else if isReserved(s.Name) {
			row.Label, row.Text = s.Name, row.Text+"\nTo call it yourself, rename it: /"+s.Name+" is iflow's own command"
		}
		if !s.ForModel {
			row.Text += "\nOnly you can call it"
		}
		row.Text += listed("When you call it, it may use", s.Allowed) + listed("Ignored", s.Ignored)
		rows = append(rows, row)
	}
	a.showDefinitions("Skills", rows, "There are no skills. Write one in .iflow/skills/NAME/SKILL.md, in the project or in your home folder.")
	return nil
}

func (a *app) agents(ctx context.Context, args string) error {
	if err := a.rereadDefinitions(ctx, "/agents", args); err != nil {
		return err
	}
	var rows []render.Row
	for _, agent := range a.cfg().Definitions.Agents {
		origin := "Built in"
		if agent.Origin != "" {
			origin = "From " + a.tilde(agent.Origin)
		}
		rows = append(rows, render.Row{Label: agent.Name, Text: shortened(agent.Description) + "\n" + origin +
			"\nTools: " + toolsOf(agent.Only) + listed("Except", agent.Never) +
			listed("Named, but not here", agent.Lacking) + listed("Ignored", agent.Ignored)})
	}
	a.showDefinitions("Sub-agents", rows, "Sub-agents are turned off in the settings.")
	return nil
}

// toolsOf names each entry of an agent's list once, less the tools that no sub-agent has.
func toolsOf(only []string) string {
	if only == nil {
		return "all"
	}
	var names []string
	for _, entry := range only {
		if !slices.Contains(names, entry) && !slices.Contains(policy.NotForAgents, entry) {
			names = append(names, entry)
		}
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}

// rereadDefinitions reopens the task if it is asked to, since the sandbox may need other mounts.
func (a *app) rereadDefinitions(ctx context.Context, command, args string) error {
	switch args {
	case "", "list":
		return nil
	case "reload", "refresh":
		cfg, err := a.cfg().Reload()
		if err != nil {
			return err
		}
		return a.reopen(ctx, cfg)
	}
	return notUnderstood(command, args, "list or reload; the setting "+command[1:]+".disabled turns one off")
}

func (a *app) showDefinitions(title string, rows []render.Row, none string) {
	if rows == nil {
		a.note(none)
	} else {
		a.screen.Print(screen.Table(title, rows))
	}
	for _, problem := range a.cfg().Definitions.Problems {
		a.warn(a.cfg().Redact(problem))
	}
}

// shortened returns a description's first sentence.
func shortened(description string) string {
	sentence, _, _ := strings.Cut(description, ". ")
	return strings.TrimSuffix(sentence, ".")
}

// listed returns a further line of a row, if there is anything to list.
func listed(label string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return "\n" + label + ": " + strings.Join(items, ", ")
}

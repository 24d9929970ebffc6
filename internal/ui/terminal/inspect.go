package terminal

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"time"

	"iflow/internal/host/policy"
	"iflow/internal/host/session"
	"iflow/internal/shared/words"
	"iflow/internal/ui/terminal/render"
	"iflow/internal/ui/terminal/screen"
)

func (a *app) policies(context.Context, string) error {
	p := a.task.Load().Session.Policy()
	var rows []render.Row
	for _, rule := range p.List() {
		label := rule.Outcome.String()
		if rule.List() == policy.Core {
			label = "only"
		}
		rows = append(rows, render.Row{Label: label, Text: fmt.Sprintf("%s\n%s %d, %s", rule, rule.Tier, rule.Priority, a.tilde(rule.Origin))})
	}
	if rows != nil {
		a.screen.Print(screen.Table("Rules, in the order in which they are tried", rows))
	}
	a.note(fmt.Sprintf("Whatever no rule decides is left to the mode, %s.", p.Mode))
	return nil
}

func (a *app) tools(context.Context, string) error {
	var rows []render.Row
	for _, tool := range a.task.Load().Session.Tools() {
		summary, _, _ := strings.Cut(tool.Description, "\n")
		rows = append(rows, render.Row{Label: tool.Name, Text: shortened(summary)})
	}
	a.screen.Print(screen.Table("Tools", rows))
	return nil
}

func (a *app) hooks(_ context.Context, args string) error {
	if args != "" && args != "list" {
		return notUnderstood("/hooks", args, "list; hooksConfig.disabled turns a hook off")
	}
	var rows []render.Row
	for _, hook := range a.task.Load().Hooks() {
		rows = append(rows, render.Row{Label: hook.On + " " + hook.Matcher, Text: a.cfg().Redact(hook.Command) + "\nfrom " + a.tilde(hook.Origin)})
	}
	if rows == nil {
		a.note("There are no hooks.")
	} else {
		a.screen.Print(screen.Table("Hooks, in the order in which they run", rows))
	}
	return nil
}

func (a *app) context(context.Context, string) error {
	c := a.task.Load().Session.Context()
	if c.Offered == nil {
		a.note("The model has not been asked anything in this run yet, so there is nothing to measure.")
		return nil
	}
	var rows []render.Row
	row := func(label string, tokens int) {
		const barWidth = 20
		filled := min(barWidth, (tokens*barWidth+c.Window-1)/c.Window)
		bar := strings.Repeat("█", filled) + strings.Repeat("·", barWidth-filled) + " "
		if a.cfg().UI.ScreenReader {
			bar = ""
		}
		rows = append(rows, render.Row{Label: label, Text: fmt.Sprintf("%s%d (%d%%)", bar, tokens, tokens*100/c.Window)})
	}
	row("Instructions", c.Instructions)
	row("Context files", c.Added)
	row(render.Count(len(c.Offered), "tool"), c.Tools)
	row("Your prompts", c.Prompts)
	row("Replies", c.Replies)
	row("Results of calls", c.Results)
	row("Free", max(0, c.Window-c.Used()))
	a.screen.Print(screen.Table(fmt.Sprintf("About %d of %d tokens are in use", c.Used(), c.Window), rows))
	a.note(fmt.Sprintf("The conversation is compressed at %d tokens. /compress does that now.", c.CompressAt))
	return nil
}

func spending(s session.Stats) []render.Row {
	return []render.Row{
		{Label: "Tokens in", Text: fmt.Sprintf("%d, of which %d cached", s.Usage.Prompt, s.Usage.Cached)},
		{Label: "Tokens out", Text: fmt.Sprintf("%d, of which %d reasoning", s.Usage.Completion, s.Usage.Reasoning)},
		{Label: "Cost", Text: s.Money()},
	}
}

func (a *app) cost(context.Context, string) error {
	if t := a.task.Load(); t != nil {
		a.screen.Print(screen.Table("This run", spending(t.Session.Stats())))
	}
	return nil
}

func (a *app) stats(context.Context, string) error {
	t := a.task.Load()
	if t == nil {
		return nil
	}
	s, round := t.Session.Stats(), func(d time.Duration) time.Duration { return d.Round(time.Millisecond) }
	rows := append(spending(s),
		render.Row{Label: "Requests", Text: fmt.Sprintf("%d, of which %d failed, in %s", s.Requests, s.FailedRequests, round(s.Latency))},
		render.Row{Label: "Lines edited", Text: fmt.Sprintf("+%d -%d", s.LinesAdded, s.LinesRemoved)})
	for _, name := range slices.Sorted(maps.Keys(s.Tools)) {
		t := s.Tools[name]
		rows = append(rows, render.Row{Label: name, Text: fmt.Sprintf("%s, %d failed, %d denied, in %s", render.Count(t.Calls, "call"), t.Failed, t.Denied, round(t.Duration))})
	}
	a.screen.Print(screen.Table("This run", rows))
	return nil
}

// setup describes the run with no path, address or key, so that it can be published.
func (a *app) setup() []render.Row {
	t, provider := a.task.Load(), "not started"
	if box := t.Sandbox(); box != nil {
		provider = box.Provider
	} else if a.cfg().Sandbox.Choice.Off {
		provider = "none"
	}
	endpoint, _ := a.cfg().Endpoint() // the run has one
	return []render.Row{
		{Label: "Version", Text: a.Task.Version},
		{Label: "System", Text: runtime.GOOS + "/" + runtime.GOARCH},
		{Label: "Sandbox", Text: provider},
		{Label: "Model", Text: endpoint.Model},
		{Label: "Mode", Text: t.Session.Policy().Mode.String()},
		{Label: "Folder", Text: a.cfg().Trust.Level.String()},
	}
}

func (a *app) about(context.Context, string) error {
	rows := a.setup()
	endpoint, _ := a.cfg().Endpoint() // the run has one
	if server, err := url.Parse(endpoint.BaseURL); err == nil {
		rows = append(rows, render.Row{Label: "Server", Text: server.Host})
	}
	a.screen.Print(screen.Table("iflow", append(rows, render.Row{Label: "Conversation", Text: a.task.Load().Session.ID()})))
	return nil
}

func (a *app) bug(_ context.Context, title string) error {
	if a.ui.BugURL == "" {
		a.screen.Print(screen.Table("Put this in your report", a.setup()))
		a.note("With bugCommand.urlTemplate set, /bug fills in your tracker's form.")
		return nil
	}
	var info strings.Builder
	for _, row := range a.setup() {
		fmt.Fprintf(&info, "%s: %s\n", row.Label, row.Text)
	}
	escape := func(text string) string { return strings.ReplaceAll(url.QueryEscape(a.cfg().Redact(text)), "+", "%20") }
	address := strings.NewReplacer("{title}", escape(title), "{info}", escape(info.String())).Replace(a.ui.BugURL)
	a.giveAddress("Open this to file the report.", address)
	return nil
}

// giveAddress copies a URL as well as showing it, since it may be broken over lines.
func (a *app) giveAddress(purpose, address string) {
	a.screen.Copy(render.Clean(address))
	a.note(purpose + " It is on the clipboard too, if the terminal allows that.")
	a.screen.Print(screen.Listing(address))
}

func (a *app) extensions(_ context.Context, args string) error {
	if args != "" && args != "list" {
		return notUnderstood("/extensions", args, "list here, and iflow extensions in a shell to change them")
	}
	a.screen.Print(screen.Outline(a.cfg().DescribeExtensions()))
	return nil
}

func (a *app) memory(ctx context.Context, args string) error {
	t := a.task.Load()
	verb, fact := words.First(args)
	var err error
	switch {
	case verb == "" || verb == "list" || verb == "show":
		err = a.startSandbox(ctx)
	case verb == "refresh" || verb == "reload":
		err = t.RefreshMemory(ctx)
	case verb == "add" && fact != "":
		if err = t.Remember(fact); err == nil {
			a.note("Remembered, for every project.")
			err = t.RefreshMemory(ctx)
		}
	default:
		return notUnderstood("/memory", args, "show, list, refresh or add TEXT")
	}
	if err != nil {
		return err
	}

	memory := t.Memory()
	switch {
	case memory.Text == "":
		a.note("There are no context files. /init has the model write one.")
	case verb == "show":
		a.screen.Print(screen.Listing(strings.TrimSpace(memory.Text)))
	default:
		var rows []render.Row
		for i, file := range memory.Files {
			lines := strings.Count(strings.TrimSpace(file.Text), "\n") + 1
			rows = append(rows, render.Row{Label: fmt.Sprintf("%d.", i+1), Text: a.tilde(file.Path) + " (" + render.Count(lines, "line") + ")"})
		}
		a.screen.Print(screen.Table("Context files", rows))
	}
	return nil
}

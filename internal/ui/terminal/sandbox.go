package terminal

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"iflow/internal/host/config"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/words"
	"iflow/internal/ui/slash"
	"iflow/internal/ui/terminal/render"
	"iflow/internal/ui/terminal/screen"
)

func (a *app) sandbox(ctx context.Context, args string) error {
	if a.cfg().Sandbox.Choice.Off {
		return hint.Errorf("/sandbox: there is none: commands can read, change and send whatever you can").Try("start iflow with -s")
	}
	if err := a.startSandbox(ctx); err != nil {
		return err
	}
	if err := a.changeSandbox(ctx, args); err != nil {
		return err
	}
	if a.showSandbox(); args == "" {
		a.screen.Print(screen.Table("To change it for this run", []render.Row{
			{Label: "/sandbox allow HOST", Text: "Let it reach a host, or a preset such as @npm"},
			{Label: "/sandbox login NAME", Text: "Have the host sign its requests, as with @git"},
			{Label: "/sandbox mount FROM[:TO][:rw]", Text: "Show it a folder"},
			{Label: "/sandbox reveal PATH", Text: "Show it a hidden file"},
			{Label: "/sandbox env NAME[=VALUE]", Text: "Give it a variable"},
			{Label: "/sandbox forward PORT", Text: "Let it reach a port of this machine"},
			{Label: "/sandbox publish PORT", Text: "Reach a port of its own from here"},
			{Label: "/sandbox restart", Text: "End all its processes"},
			{Label: "/sandbox reset", Text: "Take back what was allowed in this run"},
			{Label: "/sandbox remember", Text: "Keep its logins, folders, files, variables and ports for later runs"},
			{Label: "/sandbox forget [NAME]", Text: "Take back what is remembered"},
		}))
	}
	return nil
}

func (a *app) changeSandbox(ctx context.Context, args string) error {
	t := a.task.Load()
	verb, value := words.First(args)
	switch verb {
	case "":
		return nil
	case "restart":
		return t.Restart(ctx)
	case "remember":
		grants, err := t.KeepGrants()
		a.note(fmt.Sprintf("Remembered for this project: %d. iflow sandbox explain lists them.", len(grants)))
		return err
	case "forget":
		names := slices.DeleteFunc([]string{value}, func(name string) bool { return name == "" })
		if forgotten, err := a.cfg().Project.Forget(names...); err != nil || forgotten == nil {
			return cmp.Or(err, hint.Errorf("/sandbox forget: nothing like that is remembered").Try("iflow sandbox explain shows what is"))
		}
		fallthrough
	case "reset":
		fresh, err := a.cfg().Reload()
		if err != nil {
			return err
		}
		return a.reopen(ctx, a.cfg().With(func(c *config.Config) { c.Answers = fresh.Answers }))
	}
	if widened, err := slash.Widen(ctx, t, verb, value); widened {
		return err
	}
	return notUnderstood("/sandbox", args, "allow, login, mount, reveal, env, forward or publish with a value; or restart, reset, remember or forget")
}

func (a *app) showSandbox() {
	box := a.task.Load().Sandbox()
	list := func(items []string) string {
		for i, item := range items {
			items[i] = a.tilde(item)
		}
		return strings.Join(items, ", ")
	}
	rows := []render.Row{
		{Label: "Provider", Text: strings.TrimSpace(box.Provider + " " + box.Image)},
		{Label: "Can write", Text: list(box.Writable)},
		{Label: "Can only read", Text: list(box.ReadOnly)},
		{Label: "Hidden", Text: list(box.Hidden)},
		{Label: "Network", Text: strings.TrimPrefix(network(box), "network ")},
		{Label: "Hosts", Text: list(box.Hosts)},
		{Label: "Logins", Text: list(box.Logins)},
		{Label: "Forwarded in", Text: list(box.Forwarded)},
		{Label: "Published", Text: list(box.Published)},
	}
	a.screen.Print(screen.Table("Sandbox", slices.DeleteFunc(rows, func(row render.Row) bool { return row.Text == "" })))
}

func (a *app) directory(ctx context.Context, args string) error {
	switch verb, list := words.First(args); {
	case verb == "add" && list != "":
		cfg, err := a.task.Load().WithFolders(strings.Split(list, ","))
		if err == nil {
			err = a.reopen(ctx, cfg)
		}
		if err != nil {
			return err
		}
	case verb != "" && verb != "show":
		return notUnderstood("/directory", args, "show, or add PATH")
	}
	var rows []render.Row
	for i, dir := range a.cfg().Workspace() {
		rows = append(rows, render.Row{Label: fmt.Sprintf("%d.", i+1), Text: a.tilde(dir)})
	}
	a.screen.Print(screen.Table("Workspace folders", rows))
	return nil
}

package terminal

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"iflow/internal/host/egress"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
	"iflow/internal/ui/terminal/render"
	"iflow/internal/ui/terminal/screen"
	"iflow/mounts"
)

func (a *app) sandbox(ctx context.Context, args string) error {
	if a.cfg.Sandbox.Choice.Off {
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
			{Label: "/sandbox mount FROM[:TO][:rw]", Text: "Show it a folder"},
			{Label: "/sandbox forward PORT", Text: "Let it reach a port of this machine"},
			{Label: "/sandbox publish PORT", Text: "Reach a port of its own from here"},
			{Label: "/sandbox restart", Text: "End all its processes"},
			{Label: "/sandbox reset", Text: "Take back what was allowed in this run"},
		}))
	}
	return nil
}

func (a *app) changeSandbox(ctx context.Context, args string) error {
	r := a.run.Load()
	verb, value := firstWord(args)
	gate, entry := r.Box().Gate(), egress.Entry{Value: value, Source: "/sandbox " + verb}
	switch {
	case verb == "":
		return nil
	case verb == "restart":
		return r.Restart(ctx)
	case verb == "reset":
		fresh, err := a.Load()
		if err != nil {
			return err
		}
		a.cfg.SandboxVariables.Mounts = fresh.SandboxVariables.Mounts
		return a.reopen(ctx)
	case value == "":
	case verb == "allow":
		return gate.Allow(ctx, entry)
	case verb == "forward":
		return gate.Forward(ctx, entry)
	case verb == "publish":
		return gate.Publish(ctx, entry)
	case verb == "mount":
		list := &a.cfg.SandboxVariables.Mounts
		before := *list
		*list += "," + value
		err := r.Restart(ctx)
		if err != nil {
			*list = before
		}
		return err
	}
	return notUnderstood("/sandbox", args, "allow HOST, mount FROM[:TO][:rw], forward PORT, publish PORT, restart or reset")
}

func (a *app) showSandbox() {
	box := a.run.Load().Box()
	plan := box.Plan()
	var writable, readable, hidden, hosts, forwarded, published []string
	for _, m := range plan.View.Mounts {
		switch name := a.tilde(strings.TrimPrefix(m.Destination, plan.Process.Cwd+"/")); {
		case m.Role == mounts.Hidden:
			hidden = append(hidden, name)
		case m.Writable():
			writable = append(writable, name)
		default:
			readable = append(readable, name)
		}
	}
	for _, passage := range box.Gate().Explain() {
		switch passage.Kind {
		case egress.Public, egress.Named:
			hosts = append(hosts, passage.Target)
		case egress.Forwarded:
			forwarded = append(forwarded, passage.Target)
		case egress.Published:
			published = append(published, passage.Target)
		}
	}
	state, _ := network(box)
	rows := []render.Row{
		{Label: "Provider", Text: strings.TrimSpace(plan.Provider.Name + " " + plan.Image)},
		{Label: "Can write", Text: strings.Join(writable, ", ")},
		{Label: "Can only read", Text: strings.Join(readable, ", ")},
		{Label: "Hidden", Text: strings.Join(hidden, ", ")},
		{Label: "Network", Text: strings.TrimPrefix(state, "network ")},
		{Label: "Hosts", Text: strings.Join(hosts, ", ")},
		{Label: "Forwarded in", Text: strings.Join(forwarded, ", ")},
		{Label: "Published", Text: strings.Join(published, ", ")},
	}
	a.screen.Print(screen.Table("Sandbox", slices.DeleteFunc(rows, func(row render.Row) bool { return row.Text == "" })))
}

func (a *app) directory(ctx context.Context, args string) error {
	cfg := a.cfg
	switch verb, list := firstWord(args); {
	case verb == "add" && list != "":
		dirs := slices.Clone(cfg.Sandbox.IncludeDirs)
		for dir := range strings.SplitSeq(list, ",") {
			dirs = append(dirs, paths.From(cfg.Dir, paths.ExpandHome(strings.TrimSpace(dir), cfg.UserHome)))
		}
		if _, err := mounts.Folders(cfg.Dir, dirs, cfg.UserHome, a.Run.Flags.AllowHome || cfg.Sandbox.Choice.Off); err != nil {
			return err
		}
		cfg.Sandbox.IncludeDirs = dirs
		if err := a.reopen(ctx); err != nil {
			return err
		}
	case verb != "" && verb != "show":
		return notUnderstood("/directory", args, "show, or add PATH")
	}
	var rows []render.Row
	for i, dir := range cfg.Workspace() {
		rows = append(rows, render.Row{Label: fmt.Sprintf("%d.", i+1), Text: a.tilde(dir)})
	}
	a.screen.Print(screen.Table("Workspace folders", rows))
	return nil
}

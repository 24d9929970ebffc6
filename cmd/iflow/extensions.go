package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"iflow/internal/host/addons/extension"
	"iflow/internal/host/config"
	"iflow/internal/host/task"
	"iflow/internal/shared/hint"
)

func newExtensionsCommand(a *app) *cobra.Command {
	var consent, all bool
	var ref string
	changing := func(use, short string, check cobra.PositionalArgs, run func(installer, []string) error) *cobra.Command {
		return a.configured(use, short, check, func(cfg *config.Config, args []string) error {
			if err := cfg.MayChangeExtensions(); err != nil {
				return err
			}
			return run(installer{a, cfg, cfg.ExtensionStore(), consent}, args)
		})
	}

	install := changing("install FOLDER|GIT-URL", "Show what an extension does, and copy it in", cobra.ExactArgs(1), func(i installer, args []string) error {
		return i.add(args[0], ref, false)
	})
	install.Flags().StringVar(&ref, "ref", "", "The branch, tag or commit to take.")
	link := changing("link FOLDER", "Use an extension where it lies", cobra.ExactArgs(1), func(i installer, args []string) error {
		return i.add(args[0], "", true)
	})
	update := changing("update NAME...|--all", "Fetch extensions again", cobra.ArbitraryArgs, func(i installer, names []string) error {
		if all == (len(names) > 0) {
			return fmt.Errorf("%w: name the extensions to update, or pass --all", task.ErrInput)
		}
		return i.update(names)
	})
	update.Flags().BoolVar(&all, "all", false, "Update all that iflow has installed or linked.")
	for _, asking := range []*cobra.Command{install, link, update} {
		asking.Flags().BoolVar(&consent, "consent", false, "Do not ask.")
	}

	uninstall := changing("uninstall NAME", "Delete an extension, or a link to one", cobra.ExactArgs(1), func(i installer, args []string) error {
		if e, err := i.find(args[0]); err == nil && !i.store.Has(args[0]) {
			return i.store.Remove(e.Name) // in the case that it has
		}
		return i.store.Remove(args[0])
	})
	switching := func(use, short string, on bool) *cobra.Command {
		where := scope{user: true}
		cmd := changing(use, short, cobra.ExactArgs(1), func(i installer, args []string) error { return i.turn(args[0], where, on) })
		cmd.Flags().Var(&where, "scope", "Everywhere, or in this project.")
		return cmd
	}
	list := a.configured("list", "Show the extensions, and what each does", cobra.NoArgs, func(cfg *config.Config, _ []string) error {
		a.say("%s", cfg.DescribeExtensions())
		return nil
	})
	return newGroup("extensions", "Manage extensions", install, link, list, update, uninstall,
		switching("enable NAME", "Switch an extension on", true), switching("disable NAME", "Switch an extension off", false))
}

// orExtensions adds --list-extensions, which is served in place of the root's work.
func (a *app) orExtensions(root *cobra.Command) {
	wanted, work := root.Flags().BoolP("list-extensions", "l", false, "List the extensions, and exit."), root.RunE
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if !*wanted {
			return work(cmd, args)
		}
		cfg, err := a.load(cmd)
		if err == nil {
			a.say("%s", cfg.DescribeExtensions())
		}
		return err
	}
}

// installer changes the user's extensions, from a trusted folder.
type installer struct {
	*app
	cfg     *config.Config
	store   extension.Store
	consent bool
}

func (i installer) find(name string) (config.Extension, error) {
	at := slices.IndexFunc(i.cfg.Extensions, func(e config.Extension) bool { return strings.EqualFold(e.Name, name) })
	if at < 0 {
		return config.Extension{}, hint.Errorf("%w: there is no extension %s", task.ErrInput, name).Try("see iflow extensions list")
	}
	return i.cfg.Extensions[at], nil
}

func (i installer) turn(name string, where scope, on bool) error {
	e, err := i.find(name)
	if err != nil {
		return err
	}
	if where.user {
		return i.store.Switch(e.Name, "", on)
	}
	return i.store.Switch(e.Name, i.cfg.Dir, on)
}

func (i installer) add(location, ref string, link bool) error {
	source, err := extension.ParseSource(location, ref, i.cfg.Dir)
	switch {
	case err != nil:
		return fmt.Errorf("%w: %w", task.ErrInput, err)
	case link && source.Kind == extension.Git:
		return hint.Errorf("%w: only a folder can be linked", task.ErrInput).Try("use iflow extensions install")
	case link:
		source.Kind = extension.Link
	}
	return i.fetch(source, func(e config.Extension) error {
		if old, err := i.find(e.Name); i.store.Has(e.Name) || err == nil && !old.Foreign && !old.OfProject {
			return hint.Errorf("extension %s: there is one of that name in ~/.iflow/extensions", e.Name).Try("update or uninstall it")
		}
		return i.ask(e)
	})
}

// update takes no names to mean all. One that fails does not hold up the others.
func (i installer) update(names []string) (errs error) {
	managed := func(e config.Extension) bool { return !e.Foreign && e.Source.Kind != "" }
	if len(names) == 0 {
		for _, e := range i.cfg.Extensions {
			if managed(e) {
				names = append(names, e.Name)
			}
		}
	}
	for _, name := range names {
		old, err := i.find(name)
		if err == nil && !managed(old) {
			err = hint.Errorf("extension %s: iflow has not installed it", name).Try("update it as it was installed, or install it again with iflow")
		}
		if err == nil {
			err = i.fetch(old.Source, func(e config.Extension) error { return i.askAgain(old, e) })
		}
		if errs = errors.Join(errs, err); errors.Is(err, context.Canceled) {
			break
		}
	}
	return errs
}

// fetch installs what a source holds, if it is in order and accept agrees.
func (i installer) fetch(source extension.Source, accept func(config.Extension) error) error {
	if err := i.cfg.AdmitSource(source); err != nil {
		return err
	}
	ctx, stop := interruptible(context.Background())
	draft, err := i.store.Fetch(ctx, source, extension.Host{Env: i.cfg.HostEnv(), Writable: []string{i.cfg.Dir}})
	if stop(); err != nil {
		return err
	}
	defer draft.Discard()
	e, err := config.ReadExtension(draft.Entry)
	if err != nil {
		return fmt.Errorf("%w: %s", task.ErrInput, strings.ReplaceAll(err.Error(), draft.Dir, source.Public()))
	}
	if err := accept(e); err != nil {
		return err
	}
	if err := draft.Keep(e.Name, e.Grants()); err != nil {
		return err
	}
	i.say("%s is in place.", strings.TrimSpace(e.Name+" "+e.Version))
	return nil
}

// askAgain asks only if an update would run or reach something new.
func (i installer) askAgain(old, e config.Extension) error {
	switch {
	case e.Name != old.Name:
		return hint.Errorf("extension %s cannot be updated, since its source has renamed it to %s", old.Name, e.Name).Try("uninstall it, and install it again from that source")
	case len(e.Unagreed(old.Agreed)) == 0:
		return nil
	}
	return i.ask(e)
}

func (i installer) ask(e config.Extension) error {
	i.say("%s", e.Describe())
	if i.consent {
		return nil
	}
	if !isTerminal(i.in) {
		return hint.Errorf("%w: extension %s: nothing was changed, since there is nobody to ask", task.ErrInput, e.Name).Try("pass --consent")
	}
	if !i.confirm() {
		return fmt.Errorf("extension %s: nothing was changed", e.Name)
	}
	return nil
}

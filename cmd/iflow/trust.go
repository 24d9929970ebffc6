package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"iflow/internal/host/config"
	"iflow/internal/host/project/trust"
	"iflow/internal/host/task"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
)

func newTrustCommand(a *app) *cobra.Command {
	command := func(use, short string, run func(*config.Config) error) *cobra.Command {
		return &cobra.Command{Use: use, Short: short, Args: cobra.MaximumNArgs(1), RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := a.inspect(cmd, strings.Join(args, ""))
			if err != nil {
				return err
			}
			return run(cfg)
		}}
	}
	group := command("trust", "Say whether this folder is trusted, and what its files would do", func(cfg *config.Config) error {
		a.showTrust(cfg.Dir, cfg.Trust)
		return nil
	})
	list := command("list", "Show the decisions on folders", a.listTrust)
	group.Args, list.Args = cobra.NoArgs, cobra.NoArgs

	var parent, refuse bool
	add := command("add [FOLDER]", "Trust a folder, with its files as they now are", func(cfg *config.Config) error {
		switch {
		case parent:
			return a.decideTrust(cfg, trust.Parent)
		case refuse:
			return a.decideTrust(cfg, trust.Refuse)
		}
		return a.decideTrust(cfg, trust.Folder)
	})
	add.Flags().BoolVar(&parent, "parent", false, "Trust its parent, and so its neighbours too.")
	add.Flags().BoolVar(&refuse, "untrusted", false, "Mark it as not to be trusted.")
	add.MarkFlagsMutuallyExclusive("parent", "untrusted")

	remove := command("remove [FOLDER]", "Forget the decision on a folder", func(cfg *config.Config) error {
		if err := cfg.TrustStore().Forget(cfg.Dir); err != nil {
			return err
		}
		verdict, err := cfg.TrustStore().Judge(cfg.Dir, cfg.Trust.Snapshot)
		if err == nil {
			a.showLevel(cfg.Dir, verdict)
		}
		return err
	})
	group.AddCommand(add, remove, list)
	return group
}

// inspect judges a folder, or else the working directory, and obeys none of its files.
func (a *app) inspect(cmd *cobra.Command, dir string) (*config.Config, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("the working directory: %w", err)
	}
	if info, err := os.Stat(dir); cmd.Name() != "remove" && (err != nil || !info.IsDir()) {
		return nil, hint.Errorf("%s: no such folder", dir).Try("check the path")
	}
	return task.Load(config.Options{Dir: paths.Real(dir), Environ: os.Environ(), Inspect: true}, a.warn)
}

func (a *app) decideTrust(cfg *config.Config, choice trust.Choice) error {
	if err := cfg.TrustStore().Decide(cfg.Dir, choice, cfg.Trust.Snapshot); err != nil {
		return err
	}
	verdict, err := cfg.TrustStore().Judge(cfg.Dir, cfg.Trust.Snapshot)
	if err == nil {
		verdict.Changes = cfg.Trust.Changes
		a.showTrust(cfg.Dir, verdict)
	}
	return err
}

func (a *app) showLevel(dir string, verdict trust.Verdict) {
	if verdict.Origin == "" {
		a.say("%s is %s", dir, verdict.Level)
	} else {
		a.say("%s is %s (%s)", dir, verdict.Level, verdict.Origin)
	}
}

func (a *app) showTrust(dir string, verdict trust.Verdict) {
	a.showLevel(dir, verdict)
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			a.say("\n%s", title)
		}
		for _, line := range lines {
			a.say("  %s", strings.ReplaceAll(line, "\n", `\n`))
		}
	}
	section("Its files for iflow:", verdict.Snapshot.Files())
	var definitions []string
	for _, name := range slices.Sorted(maps.Keys(verdict.Snapshot.Definitions)) {
		if verdict.Level == trust.Trusted && !verdict.Accepts(name) {
			name += " (new or changed; iflow trust add accepts it)"
		}
		definitions = append(definitions, name)
	}
	section("Its skills and sub-agents:", definitions)
	section("What they do when it is trusted:", verdict.Snapshot.Grants)
	section("Since it was last trusted:", verdict.Changes)
}

func (a *app) listTrust(cfg *config.Config) error {
	rules, err := cfg.TrustStore().Rules()
	for _, rule := range rules {
		a.say("%s  %s  (%s)", rule.Choice, rule.Path, rule.Origin)
	}
	return err
}

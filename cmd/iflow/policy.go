package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"iflow/internal/host/config"
	"iflow/internal/host/policy"
	"iflow/internal/host/task"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/words"
)

func newPolicyCommand(a *app) *cobra.Command {
	list := a.configured("list", "Show the tool lists and rules, in the order in which they are tried", cobra.NoArgs, a.listPolicy)

	var tool string
	var headless bool
	check := a.configured("check [flags] -- 'COMMAND or JSON'", "Say what would become of a call, without running it", cobra.MinimumNArgs(1),
		func(cfg *config.Config, args []string) error {
			rules, err := loadPolicy(cfg, a.warn)
			if err != nil {
				return err
			}
			rules.Interactive = !headless
			return a.checkPolicy(rules, tool, args)
		})
	check.Flags().StringVar(&tool, "tool", policy.ShellTool, "The tool that is called.")
	check.Flags().BoolVar(&headless, "headless", false, "Judge as a run with -p does, in which ask_user means denial.")
	return newGroup("policy", "Look at the rules that approve and deny calls", list, check)
}

func loadPolicy(cfg *config.Config, warn func(string)) (policy.Policy, error) {
	rules, warnings, err := cfg.Policy()
	for _, warning := range warnings {
		warn(warning)
	}
	return rules, err
}

func (a *app) listPolicy(cfg *config.Config, _ []string) error {
	rules, err := loadPolicy(cfg, a.warn)
	if err != nil {
		return err
	}
	for _, r := range rules.List() {
		outcome, rank := r.Outcome.String(), fmt.Sprintf("%s %d", r.Tier, r.Priority)
		switch r.List() {
		case policy.Core:
			outcome, rank = "only", string(r.List())
		case policy.Exclude:
			rank = string(r.List())
		}
		a.say("%-8s  %-12s  %s  (%s)", outcome, rank, r, r.Origin)
	}
	a.say("All else is left to the approval mode, %s.", rules.Mode)
	return nil
}

func (a *app) checkPolicy(rules policy.Policy, tool string, args []string) error {
	text := args[0]
	if len(args) > 1 {
		text = words.Join(args)
	}
	if !strings.HasPrefix(strings.TrimSpace(text), "{") || !json.Valid([]byte(text)) {
		bare, _ := json.Marshal(map[string]string{"command": text, "path": text}) // of strings
		text = string(bare)
	}
	call, err := policy.Understand(chat.Call{Name: tool, Args: text})
	if err != nil {
		return hint.Errorf("%w: %s: %w", task.ErrInput, tool, err).Try("give the tool's arguments as a JSON object")
	}
	switch d := rules.Judge(call); {
	case d.Rule != nil:
		a.say("%s by %s at %s", d.Outcome, d.Rule, d.Rule.Origin)
		if d.Reason != "" {
			a.say("%s", d.Reason)
		}
	default:
		a.say("%s in %s mode: %s", d.Outcome, rules.Mode, cmp.Or(d.Reason, "no rule stands in its way"))
	}
	return nil
}

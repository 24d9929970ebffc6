package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"iflow/internal/host/config"
)

func newConfigCommand(a *app) *cobra.Command {
	get := a.configured("get KEY", "Print a setting's value", cobra.ExactArgs(1), func(cfg *config.Config, args []string) error {
		value, err := cfg.Get(args[0])
		if err == nil {
			a.say("%s", value.Text)
		}
		return err
	})
	set := a.configured("set KEY VALUE", "Save a setting in ~/.iflow/settings.json", cobra.ExactArgs(2), func(cfg *config.Config, args []string) error {
		return cfg.Save(args[0], args[1])
	})
	set.Flags().SetInterspersed(false) // a value may be -1
	unset := a.configured("unset KEY", "Remove a setting from ~/.iflow/settings.json", cobra.ExactArgs(1), func(cfg *config.Config, args []string) error {
		return a.unsetSetting(cfg, args[0])
	})

	var all bool
	list := a.configured("list", "Show the settings, and where each came from", cobra.NoArgs, func(cfg *config.Config, _ []string) error {
		a.listSettings(cfg, all)
		return nil
	})
	list.Flags().BoolVar(&all, "all", false, "Also show the defaults, and the keys in your files that mean nothing to iflow.")

	schema := &cobra.Command{Use: "schema", Short: "Print the JSON Schema of settings.json", Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error {
		_, err := a.out.Write(config.Schema())
		return err
	}}
	return newGroup("config", "Read and change settings", get, set, unset, list, schema)
}

// unsetSetting says so if the setting is not back at its default.
func (a *app) unsetSetting(cfg *config.Config, key string) error {
	removed, err := cfg.Unset(key)
	if err != nil {
		return err
	} else if !removed {
		a.warn(fmt.Sprintf("%s does not set %s", cfg.UserFile(), key))
	} else if cfg, err = cfg.Reload(); err != nil {
		return err
	}
	value, err := cfg.Get(key)
	if err == nil && !value.IsDefault() {
		a.warn(fmt.Sprintf("%s is still set by %s", key, value.Origin))
	}
	return err
}

func (a *app) listSettings(cfg *config.Config, all bool) {
	for _, v := range cfg.List() {
		if v.IsDefault() && !all {
			continue
		}
		a.say("%s = %s  (%s)", v.Key, v.Text, v.Origin)
	}
	if all {
		for _, v := range cfg.Ignored() {
			a.say("%s is ignored  (%s)", v.Key, v.Origin)
		}
	}
}

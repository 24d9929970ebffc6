package config

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/host/addons/hooks"
	"iflow/internal/host/project/trust"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/shared/hint"
)

// Hooks returns the hooks that are to run, in order, and says which cannot.
func (c *Config) Hooks() (list []hooks.Hook, warnings []string) {
	if !c.Addons.HooksEnabled {
		return nil, nil
	}
	defs := slices.Clone(c.hooks)
	for _, e := range c.ActiveExtensions() {
		for _, def := range e.hooks {
			def.Extension = e.Dir
			defs = append(defs, def)
		}
	}
	for _, def := range defs {
		if def.Dir != "" { // the root's, which run there if they can
			def.Dir = c.OpenRoot()
		}
		same := func(h hooks.Hook) bool {
			return h.On == def.On && h.Matcher == def.Matcher && h.Command == def.Command && h.Extension == def.Extension && h.Dir == def.Dir
		}
		if off := c.Addons.DisabledHooks; slices.Contains(off, def.Name) || slices.Contains(off, def.Command) || slices.ContainsFunc(list, same) {
			continue
		}
		if hook, err := hooks.New(def); err != nil {
			warnings = append(warnings, fmt.Sprintf("%s: the %s is skipped: %v", def.Origin, def.Label(), err))
		} else {
			list = append(list, hook)
		}
	}
	if warning := c.unboundHooksWarning(); warning != "" && len(list) > 0 {
		warnings = append(warnings, warning)
	}
	return list, warnings
}

// unboundHooksWarning names the files that a hook may run and trust does not cover, if there are any.
// A folder that is read only in part is left to [Config.checkHookFolders].
func (c *Config) unboundHooksWarning() string {
	unbound := maps.Collect(c.unboundHookFiles())
	maps.DeleteFunc(unbound, func(_ string, err error) bool { return errors.Is(err, trust.ErrTooMuch) })
	if len(unbound) == 0 {
		return ""
	}
	first, more := slices.Min(slices.Collect(maps.Keys(unbound))), ""
	if len(unbound) > 1 {
		more = fmt.Sprintf(" and %d more", len(unbound)-1)
	}
	return fmt.Sprintf("your trust does not cover %s%s, so a hook may run what has changed there: %v\n"+
		"hint: keep only the hooks' own scripts in that folder, as files or links to the project's files", first, more, unbound[first])
}

// unboundHookFiles yields what trust should be bound to in the project's folders of hooks, and is not.
func (c *Config) unboundHookFiles() iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for _, folder := range []struct {
			dir     string
			files   *projectFiles
			applies bool
		}{{c.Dir, c.project, c.trusted()}, {c.Root.Dir, c.root, c.rootApplies()}} {
			if !folder.applies || !folder.files.bound {
				continue
			}
			for _, name := range folder.files.contents.Names() {
				if err := folder.files.contents[name].Err; err != nil && inSettings("hooks", name+"/") && !yield(filepath.Join(folder.dir, name), err) {
					return
				}
			}
		}
	}
}

// checkHookFolders refuses a run whose folder of hooks is read only in part, since nobody could say
// what the rest holds. To go on without the hooks would drop those that forbid things.
func (c *Config) checkHookFolders() error {
	for path, err := range c.unboundHookFiles() {
		if !errors.Is(err, trust.ErrTooMuch) {
			continue
		}
		if list, _ := c.Hooks(); len(list) > 0 {
			return failure{hint.Errorf("%s is too large for your trust to cover its scripts: %w", path, err).
				Try("move all but the hooks' own scripts out of it, then run iflow trust add"), ErrUntrusted}
		}
	}
	return nil
}

// AddonFolders returns the user's folders whose programs are to run in the sandbox.
func (c *Config) AddonFolders() (dirs []string) {
	for _, folder := range rules.InSettings("hooks") {
		dir := filepath.Join(c.Home, folder)
		if _, err := os.Stat(dir); err == nil && len(c.hooks) > 0 {
			dirs = append(dirs, dir)
		}
	}
	for _, e := range c.ActiveExtensions() {
		if !c.inWorkspace(e) {
			dirs = append(dirs, e.Dir)
		}
	}
	return append(dirs, c.Definitions.shared...)
}

// defineHooks lists the hooks of one file, each filled in over base.
func defineHooks(events map[string][]HookGroup, base hooks.Definition) (list []hooks.Definition) {
	for _, event := range slices.Sorted(maps.Keys(events)) {
		for _, group := range events[event] {
			if group.Hooks == nil {
				group.Hooks = []Hook{group.Hook}
			}
			for _, h := range group.Hooks {
				base.On, base.Matcher = event, group.Matcher
				base.Name, base.Type, base.Command, base.Timeout = h.Name, h.Type, h.Command, h.Timeout
				list = append(list, base)
			}
		}
	}
	return list
}

// dialectOf says whose a settings file is, by its folder.
func dialectOf(file string) hooks.Dialect {
	if folder := strings.ToLower(filepath.Base(filepath.Dir(file))); slices.Contains([]string{".gemini", "gemini-cli", "geminicli"}, folder) {
		return hooks.Gemini
	}
	return hooks.IFlow
}

func hookGrants(defs []hooks.Definition) (lines []string) {
	for _, def := range defs {
		lines = append(lines, fmt.Sprintf("runs: at %s, %q", strings.TrimSpace(def.On+" "+def.Matcher), def.Command))
	}
	return lines
}

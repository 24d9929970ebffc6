package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/host/config/jsonc"
	"iflow/internal/host/policy"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
)

// Policy reads the policy files and returns the run's policy, which takes the
// sandbox that the settings ask for as given. Its errors are [ErrInvalid].
func (c *Config) Policy() (_ policy.Policy, warnings []string, _ error) {
	l := policyLoader{Config: c, policy: policy.Policy{
		Mode:        c.Approval.Mode,
		Sandboxed:   !c.Sandbox.Choice.Off,
		Interactive: !c.opts.Headless,
		AutoAccept:  c.Approval.AutoAccept,
		Dir:         c.Dir,
		Plans:       c.Project.Record("plans"),
		Forbidden:   c.forbiddenModes(),
	}}
	l.addTrustedServers()
	err := cmp.Or(l.addLists(), l.addExtensions(), l.addProject(), l.addUser(), l.addAdmin())
	return l.policy, l.warnings, invalid(err)
}

// ApprovalsFile is the policy file of what the user has always allowed in this project.
func (c *Config) ApprovalsFile() string { return c.Project.Record("approvals.toml") }

// forbiddenModes returns the reasons for which modes may not be used.
func (c *Config) forbiddenModes() map[policy.Mode]string {
	reasons := map[policy.Mode]string{}
	if c.exposed() {
		reasons[policy.AutoEdit], reasons[policy.Yolo] = exposure, exposure
	}
	if c.Security.DisableYolo {
		reasons[policy.Yolo] = "yolo mode is forbidden by security.disableYoloMode in " + c.origin("security.disableYoloMode") +
			"\nhint: use --approval-mode auto_edit, and allow commands with --allowed-tools"
	}
	return reasons
}

const exposure = "this folder is not trusted, and there is no sandbox\nhint: turn the sandbox on, or run iflow trust add"

type policyLoader struct {
	*Config
	policy   policy.Policy
	warnings []string
}

func (l *policyLoader) addLists() error {
	a := l.Approval
	if l.exposed() && a.Allowed != nil {
		l.warnings = append(l.warnings, l.origin(string(policy.Allowed))+" is ignored: "+exposure)
		a.Allowed = nil
	}
	own := slices.DeleteFunc(slices.Clone(a.Allowed), func(entry string) bool { return slices.Contains(l.projectAllowed, entry) })
	for _, list := range []struct {
		name    policy.List
		entries []string
		tier    policy.Tier
	}{
		{policy.Exclude, a.Exclude, policy.User}, {policy.Core, a.Core, policy.User}, {policy.Confirm, a.Confirm, policy.User},
		{policy.Allowed, own, policy.User}, {policy.Allowed, l.projectAllowed, policy.Project},
	} {
		p, warnings, err := l.policy.WithList(list.name, list.entries, list.tier, l.origin(string(list.name)))
		if err != nil {
			return err
		}
		l.policy, l.warnings = p, append(l.warnings, warnings...)
	}
	return nil
}

func (l *policyLoader) addProject() error {
	for _, folder := range l.trustedFolders() {
		for _, name := range folder.contents.Names() {
			if file := folder.contents[name]; inSettings("policies", name) {
				if err := cmp.Or(file.Err, l.add(filepath.Join(folder.dir, name), file.Data, policy.Project, "")); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (l *policyLoader) addUser() error {
	for _, folder := range rules.SettingsFolders {
		if err := l.addPath(filepath.Join(l.Home, folder, "policies"), policy.User, ""); err != nil && !absent(err) {
			return err
		}
	}
	if err := l.addPath(l.ApprovalsFile(), policy.User, ""); err != nil && !absent(err) {
		return err
	}
	for _, path := range l.Approval.PolicyPaths {
		doubt := ""
		if paths.WithinAny(paths.Real(path), []string{l.Dir, l.Root.Dir}) && !slices.Contains(l.namedPolicies(), path) {
			doubt = "the agent can change the file; move it to .iflow/policies, or name it with --policy"
		}
		if err := l.addPath(path, policy.User, doubt); err != nil {
			return hint.Or(err, "correct "+l.origin("policyPaths"))
		}
	}
	return nil
}

// namedPolicies returns the paths that --policy names for this very run.
func (l *policyLoader) namedPolicies() []string {
	given, _ := l.opts.Flags.GetStringArray("policy")
	return l.absolute(splitList(strings.Join(given, ",")))
}

func (l *policyLoader) addAdmin() error {
	for _, settings := range systemPaths(l.environment) {
		dir := filepath.Join(filepath.Dir(settings), "policies")
		info, err := os.Stat(dir)
		if absent(err) {
			continue
		}
		doubt := ""
		if err == nil && !adminOnly(info) {
			doubt = dir + " can be written by others than root"
		}
		if err := l.addPath(dir, policy.Admin, doubt); err != nil {
			return err
		}
	}
	return nil
}

// addPath adds a file, or the .toml files in a folder.
func (l *policyLoader) addPath(path string, tier policy.Tier, doubt string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	files := []string{path}
	if info.IsDir() {
		entries, err := os.ReadDir(path)
		if err != nil {
			return err
		}
		files = nil
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), ".toml") && !strings.HasPrefix(entry.Name(), ".") {
				files = append(files, filepath.Join(path, entry.Name()))
			}
		}
	}
	for _, file := range files {
		data, err := readOwn(file)
		if err != nil {
			return hint.Errorf("%s", err.Error()).Try("make %s a readable policy file, or remove it", file) // and not one that is merely absent
		}
		if err := l.add(file, data, tier, doubt); err != nil {
			return err
		}
	}
	return nil
}

// add adds the rules of one file. If there is doubt of it, it can only tighten.
func (l *policyLoader) add(path string, data []byte, tier policy.Tier, doubt string) error {
	rules, warnings, err := policy.ParseRules(path, jsonc.Text(data), tier)
	l.warnings = append(l.warnings, warnings...)
	if l.exposed() {
		doubt = exposure
	}
	all := len(rules)
	if doubt != "" {
		rules = slices.DeleteFunc(rules, func(r *policy.Rule) bool { return r.Outcome == policy.Allow })
	}
	if len(rules) < all {
		l.warnings = append(l.warnings, path+": its allow rules are ignored: "+doubt)
	}
	rules = slices.DeleteFunc(rules, func(r *policy.Rule) bool {
		return l.Security.DisableAlwaysAllow && r.Outcome == policy.Allow && r.Priority == policy.SavedPriority
	})
	for _, r := range rules {
		if slices.Contains(r.Modes, policy.Plan) && (len(r.Modes) == 1 || l.policy.Mode == policy.Plan) && r.AllowsChanges() {
			l.warnings = append(l.warnings, r.Origin+": the rule has no effect in plan mode, which holds against any allow rule")
		}
	}
	l.policy = l.policy.With(rules...)
	return err
}

// policyGrants says what one of a project's policy files would allow.
func policyGrants(name string, data []byte) (lines []string) {
	rules, _, _ := policy.ParseRules(name, jsonc.Text(data), policy.Project) // a broken one stops the run once it is trusted
	for _, r := range rules {
		if r.Outcome == policy.Allow {
			lines = append(lines, "allows: "+r.String())
		}
	}
	return lines
}

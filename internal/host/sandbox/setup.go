package sandbox

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"iflow/internal/host/disk"
	"iflow/internal/host/project"
	"iflow/internal/host/project/trust"
	"iflow/internal/host/workspace"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/lazy"
	"iflow/internal/shared/link"
	"iflow/internal/shared/untrusted"
	"iflow/internal/shared/words"
	"iflow/mounts"
	"iflow/runner"
)

// passedVariables are all that the sandbox gets of the host's environment,
// besides the locale and the time zone.
var passedVariables = []string{
	"TERM", "COLORTERM", "NO_COLOR", "CI", "LANGUAGE",
	"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL",
}

// setup returns what the guest is told first.
func (b *Sandbox) setup(plan *runner.Plan) (link.Setup, error) {
	setup := link.Setup{Setting: b.Setting, Env: slices.Clone(plan.Process.Env)}
	for name, content := range plan.Files {
		setup.Files = append(setup.Files, link.File{Name: name, Content: content})
	}
	setting := &setup.Setting
	setting.Dir, setting.OtherDirs, setting.Sandboxed = plan.Process.Cwd, slices.Clone(b.Workspace.Folders[1:]), plan.Provider.Confines
	for i, dir := range setting.OtherDirs {
		setting.OtherDirs[i] = b.Config.Inside(b.Workspace.Place().Shown(dir))
	}
	if setting.Sandboxed {
		setting.Rules = append(describeRules(plan, b.Workspace.Kind()), setting.Rules...)
		if b.Workspace.Far {
			setting.Rules = append(setting.Rules, farRule)
		}
		setup.Umask, setup.NoNewPrivileges = disk.Umask(), !plan.Process.NoNewPrivileges
		makeLivable(&setup, plan.Home)
		b.addGit(&setup, plan)
		b.addRoot(&setup, plan)
		b.useSharedModules(&setup, plan)
		b.keepUvOffline(&setup, plan)
		if err := b.addShellInit(&setup, plan.Home); err != nil {
			return setup, err
		}
	}
	given, err := parseEnv(b.Config.SandboxVariables.Env)
	granted, grantErr := b.grantedEnv()
	for _, entry := range slices.Concat(b.Config.SandboxEnv(), given, granted) {
		if name, _, _ := strings.Cut(entry, "="); b.Config.Redact(entry) != entry {
			b.Notices.Warn(name + " holds a model key, so it is kept out of the sandbox")
		} else if b.holdsLogin(entry) {
			b.Notices.Warn(name + " holds the credential of a login, so it is kept out of the sandbox")
		} else {
			setup.Env = append(setup.Env, entry)
		}
	}
	return b.addNetwork(setup, plan), cmp.Or(err, grantErr)
}

// makeLivable passes on the user's language and terminal, and sends what tools
// install to the home folder, since the rest of the system is read-only.
func makeLivable(setup *link.Setup, home string) {
	for _, name := range passedVariables {
		if value, set := os.LookupEnv(name); set {
			setup.Env = append(setup.Env, name+"="+value)
		}
	}
	setup.Env = append([]string{"LANG=" + cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LANG"), "C.UTF-8"),
		"NPM_CONFIG_PREFIX=" + home + "/.local", "GOPATH=" + home + "/go", "CARGO_HOME=" + home + "/.cargo"}, setup.Env...)
	setup.Path = []string{home + "/.local/bin", home + "/go/bin", home + "/.cargo/bin"}
}

var variableName = lazy.Regexp(`^[^\s=]+=`)

// parseEnv reads SANDBOX_ENV, a comma list of NAME=value.
func parseEnv(list string) (entries []string, err error) {
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); variableName().MatchString(item) {
			entries = append(entries, item)
		} else if item != "" {
			return nil, hint.Errorf("SANDBOX_ENV: %q is not NAME=value", item).Try("put a value that has a comma in .iflow/.env")
		}
	}
	return entries, nil
}

// grantedEnv returns the variables of --env and its kin. A name alone stands for the host's value.
func (b *Sandbox) grantedEnv() (entries []string, err error) {
	for _, grant := range b.Config.Granted(project.Env) {
		switch value, set := os.LookupEnv(grant.Value); {
		case !variableName().MatchString(grant.Name() + "="):
			return nil, hint.Errorf("%s: %q is not the name of a variable", grant.Source, grant.Name()).Try("write NAME=value, or NAME alone")
		case grant.Name() != grant.Value:
			entries = append(entries, grant.Value)
		case set:
			entries = append(entries, grant.Value+"="+value)
		default:
			b.Notices.Warn(fmt.Sprintf("%s: %s is not set, so the sandbox does not get it", grant.Source, grant.Value))
		}
	}
	return entries, nil
}

// addShellInit has each command's shell read the user's sandbox.bashrc, and then
// the project's, which takes trust or consent to build the project's image.
func (b *Sandbox) addShellInit(setup *link.Setup, home string) error {
	const name = "sandbox.bashrc"
	var script []byte
	if own := firstIn(b.Config.UserDirs(), name); own != "" {
		text, err := os.ReadFile(own)
		if err != nil {
			return err
		}
		script = append(forShell(text), '\n')
	}
	if root := b.rootFile(name); root != "" {
		script = fmt.Appendln(script, words.Join([]string{".", mounts.Inside(root)}))
	}
	if project := firstIn(b.projectDirs(), name); project != "" && b.mayUse(project) {
		inProject, _ := filepath.Rel(b.projectDir(), project)
		text, err := untrusted.ReadFile(b.projectDir(), inProject, trust.MaxFileBytes)
		if err != nil {
			return err
		}
		if bytes.Equal(text, forShell(text)) { // read in place, it can find its neighbours
			text = []byte(words.Join([]string{".", mounts.Inside(b.Workspace.Place().Shown(project))}))
		}
		script = append(script, forShell(text)...)
	}
	if script != nil {
		file := link.File{Name: ".config/iflow/" + name, Content: script}
		setup.Files, setup.Setting.ShellInit = append(setup.Files, file), path.Join(home, file.Name)
	}
	return nil
}

// forShell undoes what a Windows editor does to a script.
func forShell(text []byte) []byte {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), text) // neither decoder fails
	return bytes.ReplaceAll(decoded, []byte("\r\n"), []byte("\n"))
}

func (b *Sandbox) keyInEnvironment() bool {
	all := strings.Join(os.Environ(), "\n")
	return b.Config.Redact(all) != all || b.holdsLogin(all)
}

// describeRules tells the model what the sandbox allows.
func describeRules(plan *runner.Plan, kind workspace.Kind) []string {
	rules := []string{"Outside the workspace, only the temporary folder and $HOME are writable, and the user's own files are not there. " +
		"You have no privileges: install tools under $HOME, which keeps them between runs, and not settings."}
	switch kind {
	case workspace.Staged:
		rules = append(rules, "Your changes reach the user's folder after each call, except git hooks, git settings that run programs, and the settings of iflow and other agents.")
	case workspace.Copy:
		rules = append(rules, "The workspace is a copy. The user will review your changes, and then apply them.")
	case workspace.ThrowAway:
		rules = append(rules, "The workspace and $HOME are copies that are thrown away: commands may write there, but no change reaches the user.")
	}
	var protected, hidden []string
	for _, mount := range plan.View.Mounts {
		name := relative(mount.Destination, plan.Process.Cwd)
		switch mount.Role {
		case mounts.Shared:
			rules = append(rules, fmt.Sprintf("The user has shared %q (%s).", name, access(mount)))
		case mounts.Protected:
			protected = append(protected, name)
		case mounts.Hidden:
			hidden = append(hidden, name)
		}
	}
	if protected != nil {
		rules = append(rules, "These are read-only: "+quotedList(protected)+".")
	}
	if hidden != nil {
		rules = append(rules, "These hold secrets, so they look empty and cannot be changed: "+quotedList(hidden)+".")
	}
	return append(rules, "When the sandbox blocks something that the task needs, do not work around it: say what was blocked and which flag lifts it.")
}

// quotedList writes the first names of a list for the model.
func quotedList(names []string) string {
	const shown = 20
	var quoted []string
	for _, name := range names[:min(shown, len(names))] {
		quoted = append(quoted, strconv.Quote(name))
	}
	if len(names) > shown {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-shown))
	}
	return strings.Join(quoted, ", ")
}

// relative shortens a path inside the sandbox that lies under dir.
func relative(name, dir string) string { return strings.TrimPrefix(name, dir+"/") }

func access(mount mounts.Mount) string {
	if mount.Writable() {
		return "writable"
	}
	return "read-only"
}

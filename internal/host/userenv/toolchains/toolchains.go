// Package toolchains finds what a sandbox without an image must see of the host to
// run the programs on its PATH and those that a project names, and no more than that.
//
// PATH is the user's word, so whatever it leads to is shown, less its secrets. A
// project's word counts only for a toolchain's installation. [Find] is the place to begin.
package toolchains

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/host/workspace/rules"
	"iflow/internal/shared/paths"
)

// Host describes the machine.
type Host struct {
	Path, Home string
	Getenv     func(string) string
	// System is visible already. So is Workspace, where a sandbox may have written anything.
	System, Workspace []string
	// Foreign is not visible, and its files are no more the user's word than the workspace's:
	// the repository around that, and what a sandbox can write to.
	Foreign []string
	// Private must stay out of sight, besides the usual credential folders.
	Private []string
	// Hidden are the user's patterns for secrets.
	Hidden []string
}

// Found is what to show read-only, and what makes it work under another HOME.
type Found struct {
	// Shown has real paths. None lies in another.
	Shown []Reference
	// Links are the symlinks on the way to those.
	Links []string
	// Env has PATH in it.
	Env []string
	// Files go into the sandbox's home folder, by their slash-separated names.
	Files map[string][]byte
	// Logins are the files in what is shown that can hold one, each with the text to show instead.
	Logins map[string]string
	// Withheld is what the project needs and may not choose.
	Withheld []Reference
}

// Reference is a path, and what leads to it: PATH, a variable or a file.
type Reference struct{ Path, From string }

var (
	// locating variables are passed on if their toolchain is visible.
	locating = []string{"GOROOT", "JAVA_HOME", "MAVEN_HOME", "GRADLE_HOME", "DOTNET_ROOT", "RUSTUP_HOME", "VIRTUAL_ENV", "CONDA_PREFIX"}
	// choosing variables pick one of a manager's versions.
	choosing = []string{"PYENV_VERSION", "RBENV_VERSION", "NODENV_VERSION", "GOENV_VERSION", "RUSTUP_TOOLCHAIN", "GOTOOLCHAIN"}
)

// Find follows each entry of PATH, and then what a project names.
func Find(host Host, project Project) Found {
	f := newFinder(host)
	var dirs []string
	for _, dir := range filepath.SplitList(host.Path) {
		if dir = filepath.Clean(dir); filepath.IsAbs(dir) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
			f.followFolder(dir)
		}
	}
	for _, name := range locating {
		if value := host.Getenv(name); filepath.IsAbs(value) {
			if f.from = name; f.named(filepath.Join(value, "bin")) || f.visible(paths.Real(value)) {
				f.setenv(name, value)
			}
		}
	}
	for _, name := range choosing {
		f.setenv(name, host.Getenv(name))
	}
	f.forProject = true
	f.followProject(project)

	dirs = slices.DeleteFunc(dirs, func(dir string) bool { return !f.visible(paths.Real(dir)) && !f.partly[paths.Real(dir)] })
	for _, dir := range []string{"/usr/local/bin", "/usr/bin", "/bin"} {
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	f.setenv("PATH", strings.Join(dirs, ":"))
	return f.result()
}

type finder struct {
	Host
	Found
	// from is what is being followed.
	from       string
	forProject bool
	// partly has the folders of which only some entries are shown.
	partly, followed map[string]bool
	// These spare the disk, since the programs in a folder have most of their way in common.
	tracer  paths.Tracer
	layouts map[string]layout // zero for what is no installation
}

func newFinder(host Host) *finder {
	private := slices.Clone(host.Private)
	for _, name := range rules.SecretInHome {
		private = append(private, filepath.Join(host.Home, name))
	}
	for _, pattern := range host.Hidden {
		if filepath.IsAbs(pattern) {
			private = append(private, pattern)
		}
	}
	for i := range private {
		private[i] = paths.Real(private[i])
	}
	host.Private = private
	return &finder{Host: host, Found: Found{Files: map[string][]byte{}, Logins: map[string]string{}},
		partly: map[string]bool{}, followed: map[string]bool{}, tracer: paths.Tracer{}, layouts: map[string]layout{}}
}

func (f *finder) setenv(name, value string) {
	if entry := name + "=" + value; value != "" && !slices.Contains(f.Env, entry) {
		f.Env = append(f.Env, entry)
	}
}

// first reports whether a path has not been followed yet, and notes that it now has.
func (f *finder) first(path string) bool {
	again := f.followed[path]
	f.followed[path] = true
	return !again
}

func (f *finder) visible(path string) bool {
	return within(path, f.System...) || within(path, f.Workspace...) ||
		slices.ContainsFunc(f.Shown, func(shown Reference) bool { return within(path, shown.Path) })
}

// within is [paths.WithinAny] for clean paths, at a fraction of its cost.
func within(path string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool {
		rest, found := strings.CutPrefix(path, dir)
		return found && (rest == "" || os.IsPathSeparator(rest[0]) || os.IsPathSeparator(dir[len(dir)-1]))
	})
}

// result leaves out what is shown with something else.
func (f *finder) result() Found {
	all := f.Shown
	slices.SortStableFunc(all, func(a, b Reference) int { return strings.Compare(a.Path, b.Path) })
	f.Shown = nil
	for _, shown := range all {
		if !f.visible(shown.Path) {
			f.Shown = append(f.Shown, shown)
		}
	}
	f.Links = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(f.Links))), func(link string) bool {
		return f.visible(link) || within(link, f.Private...)
	})
	f.Withheld = slices.DeleteFunc(f.Withheld, func(r Reference) bool { return f.visible(paths.Real(r.Path)) })
	return f.Found
}

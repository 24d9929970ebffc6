// Package toolchains finds what a sandbox without an image must see of the host
// to run the programs on its PATH, and no more of the home folder than that.
package toolchains

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/shared/paths"
)

// Host describes the machine.
type Host struct {
	Path, Home string
	Getenv     func(string) string
	// System and Workspace are visible already. Private must stay out of sight.
	System, Workspace, Private []string
}

// Found is the folders and files to show read-only, and the variables, PATH
// among them, that make them work under another HOME.
type Found struct {
	Dirs, Env []string
}

// A manager keeps versions of a toolchain under a folder of its own.
type manager struct {
	// shims is the part of the home folder by which PATH gives it away.
	shims string
	// root is the folder to show, unless variable names another.
	root, variable string
}

var managers = []manager{
	{".pyenv", ".pyenv", "PYENV_ROOT"},
	{".rbenv", ".rbenv", "RBENV_ROOT"},
	{".nodenv", ".nodenv", "NODENV_ROOT"},
	{".goenv", ".goenv", "GOENV_ROOT"},
	{".asdf", ".asdf", "ASDF_DATA_DIR"},
	{".volta", ".volta", "VOLTA_HOME"},
	{".local/share/mise", ".local/share/mise", "MISE_DATA_DIR"},
	{".cargo/bin", ".rustup", "RUSTUP_HOME"},
	{".ghcup", ".ghcup", ""},
	{".local/bin", ".local/share/uv/python", ""},
}

var (
	// A folder with one of these is an installation, and is shown whole.
	installationSigns = []string{"pkg/tool", "release", "conda-meta", "pyvenv.cfg", "Cellar"}
	// Of any other, only what its programs need beside them.
	siblings = []string{"lib", "lib64", "libexec", "include", "share"}
	// passed locate a toolchain, and are passed on if that is visible.
	passed = []string{"GOROOT", "JAVA_HOME", "MAVEN_HOME", "GRADLE_HOME", "DOTNET_ROOT", "RUSTUP_HOME", "VIRTUAL_ENV", "CONDA_PREFIX"}
)

// Find follows each entry of PATH.
func Find(host Host) Found {
	f := &finder{Host: host}
	var path []string
	for _, dir := range filepath.SplitList(host.Path) {
		if dir = filepath.Clean(dir); !filepath.IsAbs(dir) || slices.Contains(path, dir) {
			continue
		}
		if !paths.WithinAny(dir, host.Workspace) { // the sandbox decides what is there
			f.follow(dir)
		}
		if f.visible(dir) {
			path = append(path, dir)
		}
	}
	for _, name := range passed {
		if value := host.Getenv(name); filepath.IsAbs(value) && f.visible(value) && !slices.Contains(f.Env, name+"="+value) {
			f.Env = append(f.Env, name+"="+value)
		}
	}
	for _, dir := range []string{"/usr/local/bin", "/usr/bin", "/bin"} {
		if !slices.Contains(path, dir) {
			path = append(path, dir)
		}
	}
	f.Env = append(f.Env, "PATH="+strings.Join(path, ":"))

	slices.Sort(f.Dirs)
	var outermost []string
	for _, dir := range f.Dirs {
		if !paths.WithinAny(dir, outermost) {
			outermost = append(outermost, dir)
		}
	}
	return Found{outermost, f.Env}
}

type finder struct {
	Host
	Found
}

func (f *finder) visible(path string) bool {
	return paths.WithinAny(path, f.System) || paths.WithinAny(path, f.Workspace) || paths.WithinAny(path, f.Dirs)
}

// show adds a path, unless that would give away more than a toolchain.
func (f *finder) show(path string) bool {
	if _, err := os.Stat(path); err != nil {
		return false
	}
	resolved := paths.Real(path)
	holds := func(private string) bool { return paths.Within(private, resolved) }
	if holds(f.Home) || holds("/tmp") || slices.ContainsFunc(f.Private, holds) || slices.ContainsFunc(f.Workspace, holds) {
		return false
	}
	if !f.visible(path) {
		f.Dirs = append(f.Dirs, path)
	}
	return true
}

// follow shows a folder of programs, and what its symlinks lead to.
func (f *finder) follow(dir string) {
	for _, m := range managers {
		root := filepath.Join(f.Home, m.root)
		if named := f.Getenv(m.variable); filepath.IsAbs(named) {
			root = named
		}
		used := paths.Within(dir, filepath.Join(f.Home, m.shims)) || paths.Within(dir, root)
		if m.variable == "RUSTUP_HOME" { // its shims lie apart from its root, and can be anywhere
			_, err := os.Stat(filepath.Join(dir, "rustup"))
			used = used || err == nil
		}
		if used && !f.visible(root) && f.show(root) && m.variable != "" {
			f.Env = append(f.Env, m.variable+"="+root)
		}
	}
	system := paths.WithinAny(dir, f.System)
	if !system && !f.showInstallation(dir) || system && dir != "/usr/local/bin" {
		return
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink {
			f.followLink(filepath.Join(dir, entry.Name()))
		}
	}
}

// followLink shows each step from a symlink to the program behind it.
func (f *finder) followLink(link string) {
	for range 8 {
		target, err := os.Readlink(link)
		if err != nil {
			return
		}
		if link = paths.From(paths.Real(filepath.Dir(link)), target); paths.WithinAny(link, f.Workspace) {
			return
		}
		if f.visible(link) {
			continue
		}
		// A script in a folder of other things, such as a checkout, is shown alone.
		if dir := filepath.Dir(link); filepath.Base(dir) != "bin" || !f.showInstallation(dir) {
			f.show(link)
		}
	}
}

// showInstallation shows a folder of programs with what belongs to them.
func (f *finder) showInstallation(bin string) bool {
	if !f.show(bin) {
		return false
	}
	prefix := filepath.Dir(bin)
	if !slices.Contains([]string{"bin", "sbin", "condabin"}, filepath.Base(bin)) || prefix == f.Home || prefix == filepath.Join(f.Home, ".local") {
		return true
	}
	for _, sign := range installationSigns {
		if _, err := os.Stat(filepath.Join(prefix, sign)); err == nil && f.show(prefix) {
			return true
		}
	}
	for _, sibling := range siblings {
		f.show(filepath.Join(prefix, sibling))
	}
	return true
}

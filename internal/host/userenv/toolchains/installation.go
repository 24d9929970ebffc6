package toolchains

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/shared/paths"
)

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

// A layout is how a toolchain lies in its folder. Both fields are lists of patterns.
// Parts leave out where its settings are kept, since those can hold a login.
type layout struct{ signs, parts string }

const (
	usualParts  = "bin sbin lib lib64 libexec include share"
	virtualenv  = "pyvenv.cfg"
	pythonUsers = ".local/lib/python3*/site-packages"
)

var layouts = []layout{
	{virtualenv, usualParts + " " + virtualenv},
	{"conda-meta", usualParts + " condabin ssl etc/fonts *-conda-*"},
	{"Cellar", usualParts + " Cellar opt Homebrew Library Frameworks etc/ca-certificates etc/fonts etc/openssl*"},
	{"pkg/tool bin/go", "."},
	{"release bin/java", "."},
	{"bin/m2.conf", "bin boot lib conf/logging"},
	{"bin/gradle lib", "bin lib"},
	{"bin/node include/node", usualParts},
	{"bin lib/python3*/os.py", usualParts},
	{"bin/ruby lib/ruby", usualParts},
	{"bin/rustc lib/rustlib", usualParts},
}

var (
	// toolFolders, in the home folder, hold a virtualenv for each tool. Any other
	// virtualenv may be a project's, with private packages in it.
	toolFolders = []string{".local/pipx/venvs", ".local/share/pipx/venvs", ".local/share/uv/tools", "Library/Application Support/pipx/venvs"}
	// projectSigns mark a folder whose lib is somebody's work.
	projectSigns = ".git .hg package.json pyproject.toml setup.py Gemfile go.mod Cargo.toml pom.xml mix.exs composer.json Makefile"
)

// glob matches a pattern in a folder whose own name may have any characters.
func glob(dir, pattern string) (matches []string) {
	names, _ := fs.Glob(os.DirFS(dir), pattern) // the patterns are our own
	for _, name := range names {
		matches = append(matches, filepath.Join(dir, name))
	}
	return matches
}

// layoutOf recognizes an installation by its real path.
func (f *finder) layoutOf(prefix string) (layout, bool) {
	if prefix == f.Home || prefix == filepath.Join(f.Home, ".local") {
		return layout{}, false
	}
	l, known := f.layouts[prefix]
	if !known {
		lacks := func(sign string) bool { return glob(prefix, sign) == nil }
		if i := slices.IndexFunc(layouts, func(l layout) bool { return !slices.ContainsFunc(strings.Fields(l.signs), lacks) }); i >= 0 {
			l = layouts[i]
		}
		f.layouts[prefix] = l
	}
	return l, l != layout{}
}

// installationOf returns the nearest one that a real path lies in.
func (f *finder) installationOf(path string) (prefix string, l layout, found bool) {
	for prefix = path; prefix != filepath.Dir(prefix) && prefix != f.Home; prefix = filepath.Dir(prefix) {
		if l, found = f.layoutOf(prefix); found {
			holds := func(part string) bool { return within(path, glob(prefix, part)...) }
			return prefix, l, path == prefix || slices.ContainsFunc(strings.Fields(l.parts), holds)
		}
	}
	return "", layout{}, false
}

func (f *finder) isTool(prefix string) bool {
	return slices.ContainsFunc(toolFolders, func(dir string) bool { return filepath.Dir(prefix) == paths.Real(filepath.Join(f.Home, dir)) })
}

func (f *finder) showInstallation(prefix string, l layout) {
	if !f.first(prefix) {
		return
	}
	f.showParts(prefix, l.parts)
	if l.signs == virtualenv {
		for _, interpreter := range interpreters(prefix) {
			f.named(interpreter)
		}
	}
}

func (f *finder) showParts(prefix, parts string) {
	for part := range strings.FieldsSeq(parts) {
		for _, path := range glob(prefix, part) {
			// Anyone can make a folder look like an installation, and lead its parts elsewhere.
			if way := f.tracer.Trace(path); !f.planted(way) && (!f.forProject || within(way.Real, prefix)) && f.showPackage(way.Real) {
				f.Links = append(f.Links, way.Links...)
			}
		}
	}
}

// showManagers shows those whose shims a folder holds.
func (f *finder) showManagers(dir string) {
	for _, m := range managers {
		root := filepath.Join(f.Home, m.root)
		if named := f.Getenv(m.variable); filepath.IsAbs(named) {
			root = filepath.Clean(named)
		}
		used := within(dir, filepath.Join(f.Home, m.shims), root)
		if m.variable == "RUSTUP_HOME" { // its shims lie apart from its root, and can be anywhere
			used = used || glob(dir, "rustup") != nil
		}
		if !used {
			continue
		}
		if f.showParts(root, "."); m.variable != "" && f.visible(paths.Real(root)) {
			f.setenv(m.variable, root)
		}
		f.coverLogins(paths.Real(root))
	}
}

var (
	// installs are where managers keep each version, and logins are the settings in one.
	installs = []string{"versions/*", "versions/*/envs/*", "installs/*/*", "tools/image/*/*"}
	logins   = map[string]string{"etc/npmrc": "", "pip.conf": "", ".condarc": "", "conf/settings.xml": "<settings/>\n"}
)

func (f *finder) coverLogins(root string) {
	if !f.visible(root) || !f.first(root+"\x00logins") {
		return
	}
	for _, pattern := range installs {
		for _, install := range glob(root, pattern) {
			for name, blank := range logins {
				for _, file := range glob(install, name) {
					if file = paths.Real(file); within(file, root) {
						f.Logins[file] = blank
					}
				}
			}
		}
	}
}

// showSiblings shows what the programs of an unknown installation may need beside
// them. A project is no installation, and nor is a folder of scripts among the user's files.
func (f *finder) showSiblings(bin string, compiled bool) {
	prefix := filepath.Dir(bin)
	switch name, _ := filepath.Rel(f.Home, prefix); {
	case name == "." || filepath.Base(bin) != "bin" && filepath.Base(bin) != "sbin":
	case name == ".local":
		f.showPythonUserSites()
	case !compiled && filepath.IsLocal(name) && name[0] != '.':
	case slices.ContainsFunc(strings.Fields(projectSigns), func(sign string) bool { return glob(prefix, sign) != nil }):
	default:
		f.showParts(prefix, "lib lib64 libexec include share")
	}
}

// showPythonUserSites shows what "pip install --user" has installed. A .pth file
// leads there, so that the same command still works in the sandbox.
func (f *finder) showPythonUserSites() {
	f.showParts(f.Home, pythonUsers)
	for _, site := range glob(f.Home, pythonUsers) {
		name, _ := filepath.Rel(f.Home, site)
		f.Files[filepath.ToSlash(name)+"/host.pth"] = fmt.Appendf(nil, "import site; site.addsitedir(%+q)\n", site)
	}
}

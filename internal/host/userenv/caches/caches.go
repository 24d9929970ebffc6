// Package caches finds the host's caches of packages, and says which parts of them a
// sandbox must not see. [Find] is the place to begin.
package caches

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/paths"
)

// Cache is one of the host's.
type Cache struct {
	// Name is its tool's.
	Name string
	// Source is the real path of the packages.
	Source string
	// Root is the folder that the tool is pointed at, and Destination is where the
	// packages belong, which may be the same. The rest of Root must be writable.
	// They are the host's paths where a build records those, or it would start afresh.
	Root, Destination string
	// Masked are the parts that can hold a login or a repository, relative to Source.
	// They need not exist yet.
	Masked []string
	// Portable means that the packages suit any Linux system.
	Portable bool
	Env      []string
}

// Host describes the user.
type Host struct {
	Home   string
	Getenv func(string) string
	// Workspace is where a sandbox may have written anything.
	Workspace []string
}

type kind struct {
	name string
	// signs are the names of files that show that a project uses the tool.
	signs string
	// variable names the root, if it is set. Otherwise usual does.
	variable string
	usual    func(Host) string
	// packages is the part of the root that is shown, less what masked matches in it.
	packages, masked string
	portable         bool
}

// The tools' caches of HTTP answers are left out, since they can record a request's login.
var kinds = []kind{
	{"go", "go.mod", "GOMODCACHE", Host.goModules, ".", "cache/vcs", true},
	{"npm", "package.json", "npm_config_cache", inHome(".npm"), "_cacache", "index-v5 index-v* tmp", true},
	{"pnpm", "pnpm-lock.yaml", "npm_config_store_dir", Host.pnpmStore, ".", "*/projects */tmp", true},
	{"pip", "pyproject.toml requirements.txt setup.py", "PIP_CACHE_DIR", inCaches("pip"), "wheels", "", false},
	{"uv", "pyproject.toml requirements.txt uv.lock", "UV_CACHE_DIR", inCaches("uv"), ".",
		"git-v0 git-v* flat-index-v* environments-v* builds-v* *-v*/index *-v*/url sdists-v*/git sdists-v*/path sdists-v*/editable", false},
	{"cargo", "Cargo.toml", "CARGO_HOME", inHome(".cargo"), "registry", "index/*/.git", true},
	{"maven", "pom.xml", "", inHome(".m2/repository"), ".", "", true},
}

// Find returns those that exist, for the tools that the folders use.
func Find(host Host, folders []*survey.Folder) (found []Cache) {
	used := signsIn(folders)
	for _, k := range kinds {
		if !slices.ContainsFunc(strings.Fields(k.signs), func(sign string) bool { return used[sign] }) {
			continue
		}
		root := cmp.Or(host.Getenv(k.variable), host.Getenv(strings.ToUpper(k.variable)), k.usual(host))
		way := paths.Trace(filepath.Join(root, k.packages))
		holds := func(dir string) bool { return paths.Within(dir, way.Real) || paths.Within(dir, root) }
		if info, err := os.Stat(way.Real); err != nil || !info.IsDir() || !filepath.IsAbs(root) ||
			way.Touches(host.Workspace) || holds(host.Home) || slices.ContainsFunc(host.Workspace, holds) {
			continue
		}
		cache := Cache{Name: k.name, Source: way.Real, Root: filepath.Clean(root), Masked: expand(way.Real, k.masked), Portable: k.portable}
		switch k.name {
		case "maven":
			// Its options cannot hold a blank. With another name for the record of where
			// an artifact is from, it takes those of a mirror that it does not know.
			cache.Root = "/var/cache/maven"
			cache.Env = []string{"MAVEN_OPTS=-Dmaven.repo.local=" + cache.Root + " -Daether.enhancedLocalRepository.trackingFilename=_sandbox.repositories"}
		case "uv": // no hard link leads from one mount to another
			cache.Env = []string{k.variable + "=" + cache.Root, "UV_LINK_MODE=copy"}
		default:
			cache.Env = []string{k.variable + "=" + cache.Root}
		}
		cache.Destination = filepath.Join(cache.Root, k.packages)
		found = append(found, cache)
	}
	return found
}

func signsIn(folders []*survey.Folder) map[string]bool {
	used := map[string]bool{}
	for _, k := range kinds {
		for sign := range strings.FieldsSeq(k.signs) {
			used[sign] = false
		}
	}
	for _, folder := range folders {
		for _, name := range folder.Files {
			base := name[strings.LastIndexByte(name, '/')+1:]
			if seen, isSign := used[base]; isSign && !seen && !strings.Contains(name, "node_modules/") && !strings.Contains(name, "site-packages/") {
				used[base] = true
			}
		}
	}
	return used
}

// expand matches patterns in dir. A last name with no "*" in it counts even if it is
// absent, since the host may make it during a run.
func expand(dir, patterns string) (names []string) {
	for pattern := range strings.FieldsSeq(patterns) {
		above, last := path.Dir(pattern), path.Base(pattern)
		if strings.Contains(last, "*") {
			above, last = pattern, ""
		}
		matches := []string{above}
		if strings.Contains(above, "*") {
			matches, _ = fs.Glob(os.DirFS(dir), above) // the patterns are our own
		}
		for _, match := range matches {
			if info, err := os.Lstat(filepath.Join(dir, match)); err != nil || info.IsDir() || last == "" {
				names = append(names, path.Join(match, last))
			}
		}
	}
	slices.Sort(names)
	var outermost []string
	for _, name := range names {
		if !slices.ContainsFunc(outermost, func(other string) bool { return strings.HasPrefix(name+"/", other+"/") }) {
			outermost = append(outermost, name)
		}
	}
	return outermost
}

func inHome(name string) func(Host) string {
	return func(h Host) string { return filepath.Join(h.Home, name) }
}

func inCaches(name string) func(Host) string {
	return func(h Host) string { return filepath.Join(h.xdg("XDG_CACHE_HOME", ".cache"), name) }
}

func (h Host) xdg(variable, usual string) string {
	return cmp.Or(h.Getenv(variable), filepath.Join(h.Home, usual))
}

func (h Host) pnpmStore() string {
	return filepath.Join(cmp.Or(h.Getenv("PNPM_HOME"), filepath.Join(h.xdg("XDG_DATA_HOME", ".local/share"), "pnpm")), "store")
}

func (h Host) goModules() string {
	var written map[string]string // by "go env -w"
	if file := cmp.Or(h.Getenv("GOENV"), filepath.Join(h.xdg("XDG_CONFIG_HOME", ".config"), "go", "env")); !paths.Trace(file).Touches(h.Workspace) {
		written, _ = godotenv.Read(file) // most people have none
	}
	gopath := filepath.SplitList(cmp.Or(h.Getenv("GOPATH"), written["GOPATH"], filepath.Join(h.Home, "go")))[0]
	return cmp.Or(written["GOMODCACHE"], filepath.Join(gopath, "pkg", "mod"))
}

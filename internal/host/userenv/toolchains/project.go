package toolchains

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/untrusted"
)

// Project is where to look for the toolchains that a project names.
type Project struct {
	Folders []*survey.Folder
	// RunByGit are the hooks, folders of hooks and programs that git's configuration leads to.
	RunByGit []string
}

// maxFollowed bounds the virtualenvs, the symlinks and the scripts that are followed in a folder.
const maxFollowed = 200

// scriptFolders are those at the top of a project whose scripts' first lines are read.
var scriptFolders = []string{".", "bin", "script", "scripts", "tools"}

func (f *finder) followProject(project Project) {
	for _, folder := range project.Folders {
		f.followFiles(folder)
	}
	for _, path := range project.RunByGit {
		hooks := glob(path, "*")
		if hooks == nil {
			hooks = []string{path}
		}
		for _, hook := range hooks[:min(len(hooks), maxFollowed)] {
			if f.from = "git's configuration"; !strings.HasSuffix(hook, ".sample") && isProgram(hook) {
				f.named(hook)
				f.followProjectScript(hook, f.need)
			}
		}
	}
}

func (f *finder) followFiles(folder *survey.Folder) {
	var virtualenvs, links []string
	for _, name := range folder.Files {
		if strings.HasSuffix(name, virtualenv) {
			virtualenvs = append(virtualenvs, name)
		}
	}
	for _, name := range folder.Links {
		if dir := path.Dir(name); path.Base(dir) == "bin" || slices.Contains(scriptFolders, dir) {
			links = append(links, name)
		}
	}
	for _, name := range firstOf(virtualenvs) {
		f.from = folder.Abs(name)
		for _, program := range interpreters(filepath.Dir(f.from)) {
			f.need(program)
		}
	}
	for _, name := range firstOf(links) {
		if f.from = folder.Abs(name); glob(f.from, virtualenv) != nil {
			f.need(f.from)
		} else {
			f.named(f.from)
		}
	}
	for _, dir := range scriptFolders {
		for _, script := range firstOf(glob(folder.Abs(dir), "*")) {
			if isProgram(script) {
				f.followProjectScript(script, func(path string) { f.named(path) })
			}
		}
	}
}

func firstOf(names []string) []string {
	slices.Sort(names)
	return names[:min(len(names), maxFollowed)]
}

// followProjectScript passes the programs that a script names to follow.
func (f *finder) followProjectScript(script string, follow func(string)) {
	f.from = script
	text := head(script)
	for _, program := range append(mentioned(text), interpreter(text)) {
		if program != "" {
			follow(program)
		}
	}
}

// interpreters returns the paths by which a virtualenv finds its Python.
func interpreters(dir string) []string {
	found := []string{filepath.Join(dir, "bin", "python")}
	text, _ := untrusted.ReadFile(dir, virtualenv, 64<<10) // then the symlink has to do
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(key) == "home" && filepath.IsAbs(strings.TrimSpace(value)) {
			found = append(found, filepath.Clean(strings.TrimSpace(value)))
		}
	}
	return found
}

// named shows a path that anyone may have named, if it lies in a toolchain's
// installation. It reports whether the path can now be reached.
func (f *finder) named(path string) bool {
	way := f.tracer.Trace(path)
	if _, err := os.Stat(way.Real); err != nil {
		return false
	}
	for _, step := range way.Steps() {
		if f.visible(step) {
			continue
		} else if within(step, f.Foreign...) {
			return false
		}
		prefix, l, found := f.installationOf(step)
		if found && l.signs == virtualenv && !f.isTool(prefix) {
			return false
		} else if found {
			f.showInstallation(prefix, l)
		}
	}
	if !f.visible(way.Real) {
		return false
	}
	f.Links = append(f.Links, way.Links...)
	return true
}

// need is [finder.named] for a path without which the project will not work.
func (f *finder) need(path string) {
	if f.named(path) {
		return
	}
	way := f.tracer.Trace(path)
	steps := way.Steps()
	outside := slices.IndexFunc(steps, func(step string) bool { return !f.visible(step) })
	if _, err := os.Stat(way.Real); err != nil || outside < 0 {
		return
	}
	wanted := steps[outside]
	if prefix, _, found := f.installationOf(wanted); found {
		wanted = prefix
	}
	told := slices.ContainsFunc(f.Withheld, func(r Reference) bool { return r.From == f.from })
	if !told && f.offerable(wanted) {
		f.Withheld = append(f.Withheld, Reference{wanted, f.from})
	}
}

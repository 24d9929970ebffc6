package toolchains

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"iflow/internal/shared/lazy"
	"iflow/internal/shared/paths"
)

// followFolder shows a folder on PATH, with what its programs need.
func (f *finder) followFolder(dir string) {
	f.from = "PATH"
	way := f.tracer.Trace(dir)
	if f.planted(way) {
		return // the project is followed by itself
	}
	f.showManagers(dir)
	prefix, l, installed := f.installationOf(way.Real)
	switch {
	case within(way.Real, f.System...) && way.Real != "/usr/local/bin":
	case within(way.Real, f.System...):
		f.followEntries(way.Real, true)
	case installed:
		f.showInstallation(prefix, l)
		f.followEntries(way.Real, false)
	case f.visible(way.Real):
		f.followEntries(way.Real, false)
	case f.showOwn(way.Real):
		f.showSiblings(way.Real, f.followEntries(way.Real, true))
	default:
		return
	}
	f.Links = append(f.Links, way.Links...)
}

// planted reports whether a sandbox could have decided where a path leads.
func (f *finder) planted(way paths.Way) bool {
	return way.Touches(f.Workspace) || way.Touches(f.Foreign)
}

// followEntries follows a folder's symlinks and perhaps its scripts, and reports
// whether it has met a compiled program among those.
func (f *finder) followEntries(dir string, scripts bool) (compiled bool) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		switch path := filepath.Join(dir, entry.Name()); {
		case entry.Type() == fs.ModeSymlink:
			f.followProgram(path)
		case scripts && isProgram(path):
			compiled = !f.followScript(path) || compiled
		}
	}
	return compiled
}

// followProgram shows a program that the user's own files lead to.
func (f *finder) followProgram(path string) {
	way := f.tracer.Trace(path)
	if f.planted(way) || !isProgram(way.Real) {
		return
	}
	// A virtualenv's interpreter is a symlink that leads out of it.
	for _, step := range way.Steps() {
		if f.visible(step) {
			continue
		}
		if prefix, l, found := f.installationOf(step); found {
			f.showInstallation(prefix, l)
		}
	}
	if !f.visible(way.Real) && !f.showLoose(way.Real) {
		return
	}
	f.Links = append(f.Links, way.Links...)
	if !within(way.Real, f.System...) && !f.followed[way.Real] {
		f.followScript(way.Real)
	}
}

// showLoose shows a program that belongs to no known installation.
func (f *finder) showLoose(program string) bool {
	const packages = "/node_modules/"
	dir := filepath.Dir(program)
	if above, _, found := strings.Cut(program, packages); found {
		return f.showPackage(filepath.Clean(above + packages))
	}
	if filepath.Base(dir) == "bin" && f.showOwn(dir) {
		f.showSiblings(dir, head(program) == nil)
		return f.visible(program)
	}
	return !f.secret(dir, program) && f.showPackage(program) // in a folder of other things, it is shown alone
}

// followScript shows a script's interpreter and the toolchains that it calls. It
// reports whether the program is a script.
func (f *finder) followScript(path string) bool {
	text := head(path)
	if f.first(path) {
		if program := interpreter(text); program != "" {
			f.followProgram(program)
		}
		for _, called := range mentioned(text) {
			f.named(called)
		}
	}
	return text != nil
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// head returns the beginning of a script, or nil for any other file.
func head(path string) []byte {
	const length = 2048
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	if text, _ := io.ReadAll(io.LimitReader(file, length)); bytes.HasPrefix(text, []byte("#!")) {
		return text
	}
	return nil
}

var (
	firstLine   = lazy.Regexp(`^#![ \t]*(/\S+)`)
	programPath = lazy.Regexp(`[\s"'=](/[\w.@+/-]*/bin/[\w.+-]+)`)
)

func interpreter(script []byte) string {
	if found := firstLine().FindSubmatch(script); found != nil {
		return filepath.Clean(string(found[1]))
	}
	return ""
}

// mentioned returns the programs that a script names by their full paths, as
// wrappers and installed hooks do.
func mentioned(script []byte) (programs []string) {
	if !bytes.Contains(script[min(len(script), bytes.IndexByte(script, '\n')+1):], []byte("/bin/")) {
		return nil
	}
	for _, found := range programPath().FindAllSubmatch(script, -1) {
		if path := filepath.Clean(string(found[1])); !slices.Contains(programs, path) && isProgram(path) {
			programs = append(programs, path)
		}
	}
	return programs
}

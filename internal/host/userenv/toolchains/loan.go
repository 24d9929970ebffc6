package toolchains

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"iflow/internal/shared/paths"
)

// Loan is one of the host's programs, as a sandbox with a system of its own can run it.
type Loan struct {
	// Argv starts it.
	Argv []string
	// Paths are to be shown read-only, each in its own place. Some are symlinks.
	Paths []string
}

var (
	envLine = regexp.MustCompile(`^#![ \t]*/usr/bin/env[ \t]+(?:-S[ \t]+)?([\w.+-]+)(.*)`)
	// npmPackage matches a path down to the outermost package that it lies in.
	npmPackage = regexp.MustCompile(`^.*?/node_modules/(@[^/]+/)?[^/]+`)
)

// Lend finds a program and what it needs. Of the host's system it lends only the program's own
// package, since the sandbox has another system in that place. LookPath searches the host's PATH.
func Lend(host Host, name string, lookPath func(name string) (string, error)) (loan Loan, found bool) {
	path, err := lookPath(name)
	if err != nil {
		return loan, false
	}
	f, program := newFinder(host), paths.Real(path)
	if f.followProgram(path); within(program, f.System...) {
		f.Shown = append(f.Shown, Reference{Path: cmp.Or(npmPackage.FindString(program), program)})
		f.followScript(program)
	}
	if !f.visible(program) {
		return loan, false
	}
	loan.Argv = []string{program}
	// Its interpreter is named in full, so that the project's commands still find the sandbox's own.
	if line := envLine.FindSubmatch(head(program)); line != nil {
		if path, err := lookPath(string(line[1])); err == nil {
			f.followProgram(path)
			if real := paths.Real(path); f.visible(real) && !within(real, f.System...) {
				loan.Argv = slices.Concat([]string{real}, strings.Fields(string(line[2])), loan.Argv)
			}
		}
	}

	f.System = nil
	for _, shown := range f.result().Shown {
		loan.Paths = append(loan.Paths, shown.Path)
	}
	for _, link := range f.Links {
		// The others only led here from PATH, or lead to what is not lent.
		if target := paths.Real(link); !within(link, host.System...) && !within(link, loan.Paths...) && f.visible(target) && filepath.Base(link) != name {
			loan.Paths = append(loan.Paths, link)
		}
	}
	return loan, true
}

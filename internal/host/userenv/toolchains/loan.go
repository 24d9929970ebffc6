package toolchains

import (
	"cmp"
	"slices"
	"strings"

	"iflow/internal/shared/lazy"
	"iflow/internal/shared/paths"
)

// Loan is one of the host's programs, as a sandbox with a system of its own can run it.
type Loan struct {
	// Argv starts it.
	Argv []string
	// Parts are to be shown read-only.
	Parts []Part
}

// Part is a path of the host's, and its place in the sandbox.
type Part struct{ Path, At string }

// lentSystem is put before what comes from the host's system, so that it covers nothing of the sandbox's.
const lentSystem = "/lent"

var (
	envLine = lazy.Regexp(`^#![ \t]*/usr/bin/env[ \t]+(?:-S[ \t]+)?([\w.+-]+)(.*)`)
	// npmPackage matches a path down to the outermost package that it lies in.
	npmPackage = lazy.Regexp(`^.*?/node_modules/(@[^/]+/)?[^/]+`)
)

// Lend finds a program and what it needs. Of the host's system it lends only the program's own
// package, and no interpreter or library. LookPath searches the host's PATH.
func Lend(host Host, name string, lookPath func(name string) (string, error)) (loan Loan, found bool) {
	path, err := lookPath(name)
	if err != nil {
		return loan, false
	}
	f, program := newFinder(host), paths.Real(path)
	if f.followProgram(path); !f.visible(program) {
		return loan, false
	}
	loan.Argv = []string{program}
	if within(program, f.System...) {
		own := cmp.Or(npmPackage().FindString(program), program)
		loan.Argv[0], loan.Parts = lentSystem+program, []Part{{own, lentSystem + own}}
	}
	fromPath := f.tracer.Trace(path).Links

	// Its interpreter is named in full, so that the project's commands still find the sandbox's own.
	if line := envLine().FindSubmatch(head(program)); line != nil {
		if path, err := lookPath(string(line[1])); err == nil {
			f.followProgram(path)
			if way := f.tracer.Trace(path); f.visible(way.Real) && !within(way.Real, f.System...) {
				loan.Argv, fromPath = slices.Concat([]string{way.Real}, strings.Fields(string(line[2])), loan.Argv), append(fromPath, way.Links...)
			}
		}
	}

	all := f.result()
	for _, shown := range all.Shown {
		loan.Parts = append(loan.Parts, Part{shown.Path, shown.Path})
		// A script or a virtualenv may name its interpreter by way of a symlink, which no engine can make.
		for _, link := range all.Links {
			switch target := paths.Real(link); {
			case slices.Contains(fromPath, link):
			case within(shown.Path, target):
				loan.Parts = append(loan.Parts, Part{shown.Path, link + shown.Path[len(target):]})
			case within(target, shown.Path):
				loan.Parts = append(loan.Parts, Part{target, link})
			}
		}
	}
	return loan, true
}

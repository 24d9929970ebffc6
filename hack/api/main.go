// Command api fails if a program that was written against the released commit's
// exported packages could stop compiling. From the top of the repository:
//
//	go -C hack/api run .
//
// It is a module of its own, so that iflow does not depend on apidiff.
package main

import (
	"errors"
	"fmt"
	"go/types"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

const released = "41fc2063b10b977f313cba6a177a1b0a8e9bbb4a"

func main() {
	if err := check("../.."); err != nil {
		fmt.Fprintln(os.Stderr, "api:", err)
		os.Exit(1)
	}
}

func check(repository string) error {
	old, err := os.MkdirTemp("", "iflow-released-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(old)
	if err := export(repository, released, old); err != nil {
		return err
	}
	list, err := breaks(old, repository)
	if err == nil && list != nil {
		err = fmt.Errorf("these changes break programs written against commit %.7s:\n  %s\n"+
			"hint: keep the old name and signature beside the new one; see CONTRIBUTING.md", released, strings.Join(list, "\n  "))
	}
	return err
}

// export writes the files of a commit into a folder.
func export(repository, commit, dir string) error {
	archive := dir + "/.commit.tar"
	if out, err := exec.Command("git", "-C", repository, "archive", "--output", archive, commit).CombinedOutput(); err != nil {
		return fmt.Errorf("the released commit %.7s cannot be read: %w: %s"+
			"hint: the check needs the history; in a shallow clone, run git fetch --unshallow", commit, err, out)
	}
	if out, err := exec.Command("tar", "-xf", archive, "-C", dir).CombinedOutput(); err != nil {
		return fmt.Errorf("unpacking commit %.7s: %w: %s", commit, err, out)
	}
	return nil
}

// breaks returns the incompatible changes between two versions of a module.
func breaks(oldDir, newDir string) (list []string, err error) {
	before, errBefore := load(oldDir)
	after, errAfter := load(newDir)
	if err := errors.Join(errBefore, errAfter); err != nil {
		return nil, err
	}
	for _, path := range slices.Sorted(maps.Keys(before)) {
		if after[path] == nil {
			list = append(list, path+": removed")
			continue
		}
		for _, change := range apidiff.Changes(before[path], after[path]).Changes {
			if !change.Compatible {
				list = append(list, path+": "+change.Message)
			}
		}
	}
	return list, nil
}

// load returns the packages of a module that outsiders can import, by path.
func load(dir string) (map[string]*types.Package, error) {
	all, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName}, "./...")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	var paths []string
	for _, p := range all {
		if p.Name != "main" && !within(p.PkgPath, "internal") && !within(p.PkgPath, "hack") {
			paths = append(paths, p.PkgPath)
		}
	}
	if paths == nil {
		return nil, fmt.Errorf("%s has no exported package", dir)
	}
	public, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedTypes}, paths...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	byPath := map[string]*types.Package{}
	for _, p := range public {
		if p.Errors != nil {
			return nil, fmt.Errorf("%s: %w", p.PkgPath, p.Errors[0])
		}
		byPath[p.PkgPath] = flatten(p.Types)
	}
	return byPath, nil
}

func within(path, folder string) bool { return slices.Contains(strings.Split(path, "/"), folder) }

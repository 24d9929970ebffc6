// Package workspace decides which paths the tools may touch, and touches them
// safely.
//
// [Workspace.Open] judges a path by where it really leads. What it returns acts
// through an [os.Root], so a symlink that appears afterwards cannot redirect it.
package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"iflow/internal/shared/chat"
)

// maxLinks is how many dangling symlinks one path may lead through.
const maxLinks = 40

// Workspace is the folders that the agent works in.
type Workspace struct {
	// named and real are the folders, the working directory first, as the user
	// spelled them and without symlinks.
	named, real []string
	sandboxed   bool
}

// New returns the workspace of a setting.
func New(setting chat.Setting) *Workspace {
	w := &Workspace{named: append([]string{setting.Dir}, setting.OtherDirs...), sandboxed: setting.Sandboxed}
	for _, dir := range w.named {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			dir = resolved // otherwise opening it will say what is wrong
		}
		w.real = append(w.real, dir)
	}
	return w
}

// Dirs returns the folders, less any that lies inside an earlier one.
func (w *Workspace) Dirs() []string {
	var dirs []string
	for i, dir := range w.named {
		if _, covered := holder(w.real[:i], w.real[i]); !covered {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// Open checks a path, which is absolute or relative to the working directory
// and need not exist. The caller closes the result.
func (w *Workspace) Open(name string) (*Path, error) {
	if name == "~" || strings.HasPrefix(name, "~/") {
		return nil, fmt.Errorf("%s: only a shell expands ~; give the absolute path", name)
	}
	abs := filepath.Clean(name)
	if !filepath.IsAbs(abs) {
		abs = filepath.Join(w.named[0], abs)
	}
	p := &Path{Name: abs, Abs: abs}
	if rel, ok := within(w.named[0], abs); ok {
		p.Name = filepath.ToSlash(rel)
	}
	var err error
	if p.real, err = RealPath(abs); err != nil {
		return nil, p.explain(err)
	}
	top, err := w.confine(p)
	if err != nil {
		return nil, p.explain(err)
	}
	if p.root, err = os.OpenRoot(top + "/."); err != nil { // the dot keeps it from opening a FIFO
		return nil, p.explain(err)
	}
	rel, _ := within(top, p.real)
	p.rel = filepath.ToSlash(rel)
	return p, nil
}

// confine returns the directory that access to p must stay inside, or the
// reason why there is to be none.
func (w *Workspace) confine(p *Path) (string, error) {
	if reserved(p.Abs) || reserved(p.real) {
		return "", errors.New("the file tools do not open /proc, /sys or /dev; use run_shell_command")
	}
	if dir, ok := holder(w.real, p.real); ok {
		return dir, nil
	}
	if _, ok := holder(slices.Concat(w.named, w.real), p.Abs); ok {
		return "", fmt.Errorf("a symlink leads outside the workspace, to %s; the user can add that folder to the workspace", p.real)
	}
	if !w.sandboxed {
		return "", fmt.Errorf("outside the workspace; use a path in %s", strings.Join(w.named, " or "))
	}
	// The rest is up to the sandbox. Staying in one top-level directory keeps
	// the reserved ones out of reach.
	top := p.real
	for parent := filepath.Dir(top); parent != filepath.Dir(parent); parent = filepath.Dir(top) {
		top = parent
	}
	if info, err := os.Stat(top); top == p.real && (err != nil || !info.IsDir()) {
		return filepath.Dir(top), nil
	}
	return top, nil
}

// reserved reports whether a real path is in one of the kernel's file systems,
// through which this process could reach its own memory and descriptors.
func reserved(name string) bool {
	_, ok := holder([]string{"/proc", "/sys", "/dev"}, name)
	return ok
}

// holder returns the first of dirs that is or contains name.
func holder(dirs []string, name string) (string, bool) {
	for _, dir := range dirs {
		if _, ok := within(dir, name); ok {
			return dir, true
		}
	}
	return "", false
}

func within(dir, name string) (rel string, ok bool) {
	rel, err := filepath.Rel(dir, name)
	return rel, err == nil && filepath.IsLocal(rel)
}

// RealPath is [filepath.EvalSymlinks] for a path whose end may not exist yet.
func RealPath(name string) (string, error) { return realPath(name, maxLinks) }

func realPath(name string, links int) (string, error) {
	resolved, err := filepath.EvalSymlinks(name)
	if !errors.Is(err, fs.ErrNotExist) || name == filepath.Dir(name) {
		return resolved, err
	}
	parent, err := realPath(filepath.Dir(name), links)
	if err != nil {
		return "", err
	}
	name = filepath.Join(parent, filepath.Base(name))
	target, err := os.Readlink(name)
	switch {
	case err != nil:
		return name, nil // missing, rather than a dangling link
	case links == 0:
		return "", syscall.ELOOP
	case !filepath.IsAbs(target):
		target = filepath.Join(parent, target)
	}
	return realPath(filepath.Clean(target), links-1)
}

// Package memory reads the files that the model is given unasked: context files
// with their imports, and the files that a command or --all-files names.
//
// [Recall] is the place to begin. It runs inside the sandbox, so it sees no more
// than a tool would. The host uses a [Reader] for the few files above the workspace.
//
// Other modules can use [Reader], [Join] and [Append]. [Recall] is for iflow alone,
// since it takes an internal type.
package memory

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/shared/chat"
	"iflow/internal/shared/ignore"
	"iflow/internal/shared/paths"
)

// MaxBytes bounds the text of one [Found].
const MaxBytes = 1 << 20

// Query says what to read. Its folders are absolute.
type Query struct {
	// Names are those of context files. They are looked for in each of Dirs, and
	// breadth first below it, in at most MaxDirs folders.
	Names   []string `json:"names,omitempty"`
	Dirs    []string `json:"dirs,omitempty"`
	MaxDirs int      `json:"maxDirs,omitempty"`
	// Named are context files that come before those.
	Named []Named `json:"named,omitempty"`
	// Whole is a file or folder of the workspace, read as it is.
	Whole string `json:"whole,omitempty"`
	// Limit bounds the bytes of all the files together.
	Limit int `json:"limit"`
}

// Named is a context file with the folder that its imports must stay in.
type Named struct {
	Root string `json:"root"`
	Path string `json:"path"`
}

// File is the text of one file, with its imports in place.
type File struct {
	Path string `json:"path"`
	Text string `json:"text"`
}

// Found is what was read, and a line on each thing that was passed over.
type Found struct {
	Files    []File   `json:"files,omitempty"`
	Problems []string `json:"problems,omitempty"`
}

// Recall answers a query. It fails only if Whole cannot be read, or ctx ends.
func Recall(ctx context.Context, setting chat.Setting, query Query) (Found, error) {
	r := &Reader{Limit: min(query.Limit, MaxBytes), tuning: setting.Tuning}
	for _, file := range query.Named {
		r.Add(file.Root, file.Path)
	}
	for _, dir := range query.Dirs {
		r.discover(ctx, dir, query.Names, query.MaxDirs)
	}
	if query.Whole != "" {
		if err := r.addWhole(ctx, append([]string{setting.Dir}, setting.OtherDirs...), query.Whole); err != nil {
			return Found{}, err
		}
	}
	return r.Found, ctx.Err()
}

// Join marks each file with its origin, which is shortened if it lies in dir.
func Join(files []File, dir string) string {
	var b strings.Builder
	for _, f := range files {
		name := strings.TrimPrefix(f.Path, dir+string(filepath.Separator))
		fmt.Fprintf(&b, "--- From %q ---\n%s\n--- End of %[1]q ---\n", name, strings.Trim(f.Text, "\n"))
	}
	return b.String()
}

// Limits on reading a whole folder.
const (
	maxWholeDirs = 10_000
	maxMisfits   = 3
)

func (r *Reader) tree(root *os.Root) ignore.Tree {
	return ignore.Tree{Root: root, Git: !r.tuning.NoGitIgnore, Agent: !r.tuning.NoAgentIgnore}
}

// discover adds the context files in and below dir. One that git ignores counts,
// since that is how people keep their own out of a repository.
func (r *Reader) discover(ctx context.Context, dir string, names []string, maxDirs int) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		r.problem("no context files are read: %v", err)
		return
	}
	defer root.Close()
	withheld := ignore.Tree{Root: root, Agent: !r.tuning.NoAgentIgnore}
	for folder, listing := range r.tree(root).Folders(ctx, ".", maxDirs) {
		entries := slices.Concat(listing.Kept, listing.Ignored)
		found := false
		add := func(name string) {
			first, _, _ := strings.Cut(path.Clean(name), "/")
			if file := path.Join(folder, name); slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == first }) && !withheld.Ignores(file, false) {
				r.Add(dir, filepath.Join(dir, file))
				found = true
			}
		}
		for _, name := range names {
			add(name)
		}
		if spare := r.tuning.SpareContextFile; spare != "" && !found {
			add(spare)
		}
	}
}

// addWhole adds a file of the workspace, or the text files in a folder of it.
func (r *Reader) addWhole(ctx context.Context, workspace []string, name string) error {
	target := paths.Real(paths.From(workspace[0], name))
	i := slices.IndexFunc(workspace, func(dir string) bool { return paths.Within(target, paths.Real(dir)) })
	if i < 0 {
		return fmt.Errorf("%s lies outside the workspace", name)
	}
	dir := paths.Real(workspace[i])
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	top, _ := filepath.Rel(dir, target) // it lies within
	top = filepath.ToSlash(top)
	switch info, err := root.Stat(top); {
	case err != nil:
		return fmt.Errorf("%s: %w", name, errors.Unwrap(err))
	case r.tree(root).Ignores(top, info.IsDir()):
		r.problem("%s is left out, since an ignore file names it", name)
	case info.IsDir():
		r.addFolder(ctx, root, top, maxWholeDirs)
	default:
		text, err := r.read(dir, target)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		r.Files = append(r.Files, File{target, text})
	}
	return nil
}

// addFolder passes over a few files that do not fit, and then gives up.
func (r *Reader) addFolder(ctx context.Context, root *os.Root, top string, maxDirs int) {
	misfits, entered := 0, 0
	for folder, listing := range r.tree(root).Folders(ctx, top, maxDirs+1) {
		if entered++; entered > maxDirs {
			r.problem("%s and the folders after it are left out: the limit is %d folders", filepath.Join(root.Name(), folder), maxDirs)
			return
		}
		for _, e := range listing.Kept {
			if !e.Type().IsRegular() {
				continue
			}
			file := filepath.Join(root.Name(), folder, e.Name())
			switch text, err := r.read(root.Name(), file); {
			case errors.Is(err, errBinary):
			case errors.Is(err, errNoRoom) && misfits >= maxMisfits:
				r.problem("%s and the files after it are left out: %v", file, err)
				return
			case err != nil:
				misfits++
				r.problem("%s is left out: %v", file, err)
			case text != "":
				r.Files = append(r.Files, File{file, text})
			}
		}
	}
}

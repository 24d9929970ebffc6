package extension

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"iflow/internal/shared/hint"
	"iflow/internal/shared/outflow"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/untrusted"
)

const (
	// maxBytes bounds a folder that is copied.
	maxBytes    = 1 << 30
	draftPrefix = ".fetch-"
)

// Draft is an extension that has been fetched, so that what the user agrees to
// is what is installed. The caller must discard it.
type Draft struct {
	Entry
	store   Store
	scratch string
}

// Host is what git is run with.
type Host struct {
	Env []string
	// Writable are the folders that no program is taken from.
	Writable []string
}

// Fetch gets an extension's files, and runs none of them.
func (s Store) Fetch(ctx context.Context, source Source, host Host) (*Draft, error) {
	d := &Draft{Entry: Entry{Dir: source.Location, Source: source}, store: s}
	if source.Kind == Link {
		return d, nil
	}
	if source.Kind == Folder && paths.Within(s.root(), source.Location) {
		return nil, hint.Errorf("%s: it holds iflow's own folder", source.Location).Try("name the extension's folder")
	}
	s.sweep()
	err := os.MkdirAll(s.root(), 0o700)
	if err == nil {
		d.scratch, err = os.MkdirTemp(s.root(), draftPrefix)
	}
	if err != nil {
		return nil, err
	}
	d.Dir = filepath.Join(d.scratch, "new")
	if source.Kind == Git {
		err = d.checkOut(ctx, host)
	} else {
		err = copyFolder(ctx, source.Location, d.Dir)
	}
	if err != nil {
		d.Discard()
		return nil, fmt.Errorf("%s: %w", source.Public(), err)
	}
	return d, nil
}

// sweep deletes the drafts of installs that were killed a day or more ago.
func (s Store) sweep() {
	entries, _ := os.ReadDir(s.root())
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), draftPrefix) && time.Since(info.ModTime()) > 24*time.Hour {
			_ = os.RemoveAll(filepath.Join(s.root(), entry.Name())) // the next install tries again
		}
	}
}

// Keep installs the draft, in place of any extension of that name. agreed is what
// the user has been told that it does.
func (d *Draft) Keep(name string, agreed []string) error {
	// The record comes first, so that no extension is ever there without its source.
	err := d.store.amend(name, func(r *record) { r.Source, r.Agreed = d.Source, agreed })
	if err != nil || d.Source.Kind == Link {
		return err
	}
	dir, old := filepath.Join(d.store.root(), name), filepath.Join(d.scratch, "old")
	if err := keepVariables(dir, d.Dir); err != nil {
		return err
	}
	if err := os.Rename(dir, old); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.Rename(d.Dir, dir); err != nil {
		_ = os.Rename(old, dir) // if there was one
		return err
	}
	return nil
}

// keepVariables carries over the .env in which the user keeps an extension's
// tokens, unless the new version brings its own.
func keepVariables(from, to string) error {
	const name = ".env"
	root, err := os.OpenRoot(from)
	if err == nil {
		defer root.Close()
		err = copyFile(root, name, filepath.Join(to, name), 0o600)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// Discard deletes what is left of the draft.
func (d *Draft) Discard() { _ = os.RemoveAll(d.scratch) } // a leftover is never read

// checkOut has the user's own git, with its credentials, fetch one commit. The
// repository is new and lies apart, so nothing of the workspace or of the
// extension configures it.
func (d *Draft) checkOut(ctx context.Context, host Host) error {
	git, err := untrusted.LookPath("git", host.Writable)
	if err != nil {
		return hint.Errorf("%w", err).Try("install git, or download the extension and name its folder")
	}
	if err := os.Mkdir(d.Dir, 0o755); err != nil {
		return err
	}
	env := append(untrusted.TrimPath(host.Env, host.Writable), "GIT_DIR="+filepath.Join(d.scratch, "git"), "GIT_WORK_TREE="+d.Dir,
		"GIT_INDEX_FILE="+filepath.Join(d.scratch, "index"))
	for _, args := range [][]string{
		{"init", "--quiet", "--template="},
		{"fetch", "--quiet", "--depth=1", "--no-tags", "--", d.Source.Location, cmp.Or(d.Source.Ref, "HEAD")},
		{"-c", "core.hooksPath=" + os.DevNull, "-c", "core.autocrlf=false", "checkout", "--quiet", "--detach", "FETCH_HEAD"},
	} {
		cmd := exec.CommandContext(ctx, git, args...)
		var complaint strings.Builder
		cmd.Dir, cmd.Env, cmd.Stderr = d.scratch, env, &complaint
		if err := outflow.Run(cmd); err != nil {
			said := strings.ReplaceAll(strings.TrimSpace(complaint.String()), d.Source.Location, d.Source.Public())
			return cmp.Or(ctx.Err(), hint.Errorf("git: %s", cmp.Or(said, err.Error())).Try("check the address, the --ref and your access"))
		}
	}
	return nil
}

// copyFolder copies files, folders and symlinks as such, apart from .git.
func copyFolder(ctx context.Context, from, to string) error {
	root, err := os.OpenRoot(from)
	if err != nil {
		return err
	}
	defer root.Close()
	var size int64
	return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		info, err := entry.Info()
		target := filepath.Join(to, name)
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case entry.IsDir():
			return os.Mkdir(target, 0o755)
		case entry.Type() == fs.ModeSymlink:
			link, err := root.Readlink(name)
			if err != nil {
				return err
			}
			return os.Symlink(link, target)
		case !entry.Type().IsRegular():
			return nil
		}
		if size += info.Size(); size > maxBytes {
			return hint.Errorf("it is larger than the limit of %d MiB", maxBytes>>20).Try("use iflow extensions link")
		}
		return copyFile(root, name, target, info.Mode().Perm())
	})
}

func copyFile(root *os.Root, name, target string, mode fs.FileMode) error {
	in, err := root.Open(name)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}

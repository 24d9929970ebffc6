package images

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/moby/patternmatcher/ignorefile"
	"github.com/tonistiigi/fsutil"

	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/untrusted"
)

// buildContext is the part of a project that its Dockerfile copies. The engine
// gets a copy of just that, so no instruction can reach a secret.
type buildContext struct {
	dir     string
	entries []contextEntry
}

type contextEntry struct {
	name string
	mode fs.FileMode
}

// openContext lists the files that sources name.
func (r *resolver) openContext(ctx context.Context, sources []string) (buildContext, error) {
	c := buildContext{dir: r.Project}
	if len(sources) == 0 {
		return c, nil
	}
	ignored, err := r.ignored()
	if err != nil {
		return c, err
	}
	filter := &fsutil.FilterOpt{ExcludePatterns: ignored}
	for _, source := range sources {
		filter.FollowPaths = append(filter.FollowPaths, path.Join(".", path.Join("/", source)))
	}
	if slices.Contains(filter.FollowPaths, ".") {
		filter.FollowPaths = nil
	}
	err = fsutil.Walk(ctx, r.Project, filter, func(name string, info fs.FileInfo, err error) error {
		if err == nil && !paths.WithinAny(filepath.Join(r.Project, name), r.Secrets) {
			c.entries = append(c.entries, contextEntry{name, info.Mode()})
		}
		return err
	})
	return c, err
}

// ignored returns the patterns of the ignore file that Docker would use.
func (r *resolver) ignored() ([]string, error) {
	text, err := untrusted.ReadFile(filepath.Dir(r.Dockerfile), filepath.Base(r.Dockerfile)+".dockerignore", maxDockerfile)
	if errors.Is(err, fs.ErrNotExist) {
		text, err = untrusted.ReadFile(r.Project, ".dockerignore", maxDockerfile)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return ignorefile.ReadAll(bytes.NewReader(text))
}

// each calls visit with every entry's content, or with its target if it is a symlink.
func (c buildContext) each(visit func(entry contextEntry, content io.Reader) error) error {
	root, err := os.OpenRoot(c.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, entry := range c.entries {
		if err := c.read(root, entry, visit); err != nil {
			return hint.Errorf("the build context: %w", err).Try("leave it out with .dockerignore")
		}
	}
	return nil
}

func (c buildContext) read(root *os.Root, entry contextEntry, visit func(contextEntry, io.Reader) error) error {
	switch {
	case entry.mode.IsDir():
		return visit(entry, new(bytes.Buffer))
	case entry.mode.Type() == fs.ModeSymlink:
		target, err := root.Readlink(entry.name)
		return errors.Join(err, visit(entry, bytes.NewBufferString(target)))
	case !entry.mode.IsRegular():
		return nil
	case filepath.Base(entry.name) == "config" && strings.Contains("/"+filepath.ToSlash(entry.name), "/.git/"):
		scrubbed, _, err := gitdir.Scrub(filepath.Join(c.dir, entry.name))
		return errors.Join(err, visit(entry, bytes.NewReader(scrubbed)))
	}
	file, err := root.OpenFile(entry.name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	return visit(entry, file)
}

func (c buildContext) digest(hash io.Writer) error {
	return c.each(func(entry contextEntry, content io.Reader) error {
		size, err := io.Copy(hash, content)
		fmt.Fprintf(hash, "\n%d %q %s\n", size, filepath.ToSlash(entry.name), entry.mode)
		return err
	})
}

func (c buildContext) copyTo(dir string) error {
	return c.each(func(entry contextEntry, content io.Reader) error {
		to := filepath.Join(dir, entry.name)
		switch entry.mode.Type() {
		case fs.ModeDir:
			return errors.Join(os.Mkdir(to, 0o700), os.Chmod(to, entry.mode.Perm()|0o700))
		case fs.ModeSymlink:
			target, _ := io.ReadAll(content)
			return os.Symlink(string(target), to)
		}
		file, err := os.Create(to)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Chmod(entry.mode.Perm()), file.Close())
	})
}

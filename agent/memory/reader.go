package memory

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"iflow/internal/shared/chat"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/untrusted"
)

const maxProblems = 20

var (
	errBinary = errors.New("it is not text")
	errNoRoom = errors.New("there is no room for it")
)

// Reader collects files, in order.
type Reader struct {
	Found
	// Limit bounds the bytes that are read in all.
	Limit int
	// Admit, if set, may refuse a file, by its path without symlinks.
	Admit func(path string) error

	tuning  chat.Tuning
	used    int
	imports int
}

// Add reads a context file, unless it is absent, empty or the same as an earlier
// one. Neither a symlink nor an import leads out of root.
func (r *Reader) Add(root, path string) {
	text, err := r.read(root, path)
	if err == nil {
		text = r.expand(root, text, []string{paths.Real(path)})
	}
	switch {
	case absent(err):
	case err != nil:
		r.problem("%s is left out: %v", path, err)
	case strings.TrimSpace(text) != "" && !slices.ContainsFunc(r.Files, func(f File) bool { return f.Text == text }):
		r.Files = append(r.Files, File{path, text})
	}
}

func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

// read returns the text of a file within root, and counts it against the limit.
func (r *Reader) read(root, path string) (string, error) {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	root = paths.Real(root)
	if !paths.Within(target, root) {
		return "", fmt.Errorf("it lies outside %s", root)
	}
	if r.Admit != nil {
		if err := r.Admit(target); err != nil {
			return "", err
		}
	}
	name, _ := filepath.Rel(root, target) // it lies within
	data, err := untrusted.ReadFile(root, name, MaxBytes)
	if err != nil {
		return "", err
	}
	text := untrusted.Text(data)
	switch {
	case strings.ContainsRune(text, 0):
		return "", errBinary
	case r.used+len(text)+len(path) > r.Limit:
		return "", fmt.Errorf("%w within the limit of %d KiB", errNoRoom, r.Limit>>10)
	}
	r.used += len(text) + len(path)
	return text, nil
}

func (r *Reader) problem(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); len(r.Problems) < maxProblems && !slices.Contains(r.Problems, text) {
		r.Problems = append(r.Problems, text)
	}
}

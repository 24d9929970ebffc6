// Package untrusted lets the host use what a sandbox may have written.
package untrusted

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"iflow/internal/shared/paths"
)

// ReadFile reads a regular file of at most limit bytes. It follows no symlink
// out of dir and does not block on a FIFO.
func ReadFile(dir, name string, limit int64) ([]byte, error) {
	root, err := os.OpenRoot(dir + string(filepath.Separator) + ".")
	if err != nil {
		return nil, err
	}
	defer root.Close()
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", filepath.Join(dir, name))
	}
	data := bytes.NewBuffer(make([]byte, 0, min(info.Size(), limit)+bytes.MinRead))
	if _, err = data.ReadFrom(io.LimitReader(file, limit+1)); int64(data.Len()) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d bytes", filepath.Join(dir, name), limit)
	}
	return data.Bytes(), err
}

// LookPath is [exec.LookPath] for the host: it passes over relative entries of
// PATH, and any program that lies in or leads to one of the writable folders.
func LookPath(name string, writable []string) (string, error) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if !filepath.IsAbs(dir) {
			continue
		}
		path, err := exec.LookPath(filepath.Join(dir, name))
		if err == nil && !paths.WithinAny(paths.Real(dir), writable) && !paths.WithinAny(paths.Real(path), writable) {
			return path, nil
		}
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}

// TrimPath returns env without the entries of PATH that [LookPath] passes over,
// for a program of the host's that starts others.
func TrimPath(env, writable []string) []string {
	env = slices.Clone(env)
	for i, entry := range env {
		if name, list, _ := strings.Cut(entry, "="); strings.EqualFold(name, "PATH") {
			dirs := slices.DeleteFunc(filepath.SplitList(list), func(dir string) bool {
				return !filepath.IsAbs(dir) || paths.Touches(dir, writable)
			})
			// An empty list would stand for the working directory.
			env[i] = name + "=" + cmp.Or(strings.Join(dirs, string(filepath.ListSeparator)), os.DevNull)
		}
	}
	return env
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Text returns a file as valid UTF-8 with plain newlines, going by its byte order mark.
func Text(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data) // the decoders replace what is invalid
	return lineEnds.Replace(string(text))
}

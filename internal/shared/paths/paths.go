// Package paths answers questions about absolute, clean host paths.
package paths

import (
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode"
)

// Within reports whether path is dir or lies beneath it. It compares names and
// does not follow symlinks.
func Within(path, dir string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

// WithinAny reports whether path is within one of dirs.
func WithinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Within(path, dir) })
}

// ExpandHome replaces a leading "~" with home.
func ExpandHome(path, home string) string {
	if path == "~" || strings.HasPrefix(filepath.ToSlash(path), "~/") {
		return filepath.Join(home, path[1:])
	}
	return path
}

// From returns path as it is seen from dir. On Windows it may be a sandbox's, in
// which C:\x is /c/x.
func From(dir, path string) string {
	if runtime.GOOS == "windows" && strings.HasPrefix(path, "/") {
		return filepath.Clean(withDrive(path))
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// withDrive turns /c/x into C:/x, and leaves any other absolute path of a sandbox's.
func withDrive(name string) string {
	if first, rest, _ := strings.Cut(path.Clean(name)[1:], "/"); len(first) == 1 && unicode.IsLetter(rune(first[0])) {
		return strings.ToUpper(first) + ":/" + rest
	}
	return name
}

// Real returns path without symlinks, or unchanged if it does not exist.
func Real(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// Touches reports whether a path lies in one of some folders, or leads there.
func Touches(path string, dirs []string) bool {
	return WithinAny(path, dirs) || WithinAny(Real(path), dirs)
}

// FoldsCase reports whether a file also answers to its name in the other case.
func FoldsCase(path string) bool {
	dir, name := filepath.Split(path)
	other := strings.ToUpper(name)
	if other == name {
		other = strings.ToLower(name)
	}
	return other != name && Same(path, dir+other)
}

// Same reports whether two paths are spellings of one file.
func Same(a, b string) bool {
	first, errA := os.Lstat(a)
	second, errB := os.Lstat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

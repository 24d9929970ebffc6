// Package disk asks the host's file systems what package os does not.
package disk

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/djherbis/times"
)

// ChangeTime is when a file last changed, by a time that no sandbox can set back.
func ChangeTime(info fs.FileInfo) time.Time {
	if t := times.Get(info); t.HasChangeTime() {
		return t.ChangeTime()
	}
	return info.ModTime()
}

// Changed is the [ChangeTime] of a path, or zero if there is no such file.
func Changed(path string) time.Time {
	info, err := os.Lstat(path)
	if err != nil {
		return time.Time{}
	}
	return ChangeTime(info)
}

// Identity returns what stays the same when a folder is moved, and differs for a new
// one in its place. It is empty where the file system keeps no time of birth.
func Identity(dir string) string {
	info, err := os.Stat(dir)
	born, timeErr := times.Stat(dir)
	if err != nil || timeErr != nil || !born.HasBirthTime() {
		return ""
	}
	return fmt.Sprintf("%d-%d", Inode(info), born.BirthTime().UnixNano())
}

// RemoveAll also removes read-only folders, such as Go's module cache.
func RemoveAll(dir string) error {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // RemoveAll reports what matters
		}
		return nil
	})
	return os.RemoveAll(dir)
}

//go:build unix

package disk

import (
	"io/fs"
	"math"
	"os"
	"syscall"
)

// Inode goes without the device, whose number may change at a restart.
func Inode(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

// IDOf returns a file's, which holds until the next restart.
func IDOf(info fs.FileInfo) FileID {
	return FileID{uint64(info.Sys().(*syscall.Stat_t).Dev), Inode(info)} //nolint:unconvert // the type varies by system
}

// IsLinked reports whether a file has further hard links.
func IsLinked(info fs.FileInfo) bool { return info.Sys().(*syscall.Stat_t).Nlink > 1 }

// HasOtherNames reports whether a path leads to a regular file that has further hard links.
func HasOtherNames(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && IsLinked(info)
}

// Free returns the bytes that are free on the disk of a path.
func Free(path string) int64 {
	var disk syscall.Statfs_t
	if syscall.Statfs(path, &disk) != nil {
		return math.MaxInt64
	}
	return int64(disk.Bavail) * int64(disk.Bsize) //nolint:unconvert // the type varies by system
}

//go:build unix

package scan

import (
	"io/fs"
	"math"
	"syscall"
)

func identify(info fs.FileInfo) identity {
	stat := info.Sys().(*syscall.Stat_t)
	return identity{uint64(stat.Dev), stat.Ino} //nolint:unconvert // the type varies by system
}

func hasOtherNames(info fs.FileInfo) bool { return info.Sys().(*syscall.Stat_t).Nlink > 1 }

// FreeSpace returns the bytes that are free on the disk of a path.
func FreeSpace(path string) int64 {
	var disk syscall.Statfs_t
	if syscall.Statfs(path, &disk) != nil {
		return math.MaxInt64
	}
	return int64(disk.Bavail) * int64(disk.Bsize) //nolint:unconvert // the type varies by system
}

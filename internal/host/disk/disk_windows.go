package disk

import (
	"io/fs"
	"math"

	"golang.org/x/sys/windows"
)

// Inode is not needed where times of birth are as fine as they are here.
func Inode(fs.FileInfo) uint64 { return 0 }

// IDOf knows of none here.
func IDOf(fs.FileInfo) FileID { return FileID{} }

// IsLinked does not know of hard links here.
func IsLinked(fs.FileInfo) bool { return false }

// HasOtherNames does not know of hard links here.
func HasOtherNames(string) bool { return false }

// Free returns the bytes that are free on the disk of a path.
func Free(path string) int64 {
	var free uint64
	name, err := windows.UTF16PtrFromString(path)
	if err != nil || windows.GetDiskFreeSpaceEx(name, &free, nil, nil) != nil {
		return math.MaxInt64
	}
	return int64(free)
}

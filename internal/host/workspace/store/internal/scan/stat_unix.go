//go:build unix

package scan

import (
	"io/fs"
	"syscall"
)

func identify(info fs.FileInfo) identity {
	stat := info.Sys().(*syscall.Stat_t)
	return identity{uint64(stat.Dev), stat.Ino} //nolint:unconvert // the type varies by system
}

func hasOtherNames(info fs.FileInfo) bool { return info.Sys().(*syscall.Stat_t).Nlink > 1 }

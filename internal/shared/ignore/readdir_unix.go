//go:build unix

package ignore

import (
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// readTypes lists a directory by name. Only the entries' names and types may be used.
//
// A directory opened through an [os.Root] stats every entry as it is read,
// which is half the cost of a walk. A copy of its descriptor does not.
func readTypes(dir *os.Root) ([]fs.DirEntry, error) {
	f, err := dir.OpenFile(".", os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	plain := os.NewFile(uintptr(fd), f.Name())
	defer plain.Close()
	entries, err := plain.ReadDir(-1)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}

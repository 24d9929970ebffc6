//go:build unix

package ignore

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// openForListing opens a directory, of whose entries only the names and types may be used.
//
// A directory opened through an [os.Root] stats every entry as it is read,
// which is half the cost of a walk. A copy of its descriptor does not.
func openForListing(dir *os.Root) (*os.File, error) {
	f, err := dir.OpenFile(".", os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), f.Name()), nil
}

// Open opens a regular file for reading, and returns its size. It works only until the Visitor returns.
//
// An [os.File] costs as much to make as a small file does to read. This cannot lead out of
// the directory either, since the name has no slash and a symlink is refused.
func (e Entry) Open() (_ io.ReadCloser, size int64, err error) {
	fd, err := uninterrupted(func() (int, error) {
		return unix.Openat(int(e.listed.Fd()), e.Name(), unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	})
	if err != nil {
		return nil, 0, err
	}
	var stat unix.Stat_t
	if err = unix.Fstat(fd, &stat); err == nil && stat.Mode&unix.S_IFMT != unix.S_IFREG {
		err = errNotRegular
	}
	if err != nil {
		return nil, 0, errors.Join(err, unix.Close(fd))
	}
	return descriptor(fd), stat.Size, nil
}

// descriptor must be closed once.
type descriptor int

func (d descriptor) Read(p []byte) (int, error) {
	n, err := uninterrupted(func() (int, error) { return unix.Read(int(d), p) })
	if n == 0 && len(p) > 0 {
		err = io.EOF
	}
	return max(n, 0), err
}

func (d descriptor) Close() error { return unix.Close(int(d)) }

func uninterrupted(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}

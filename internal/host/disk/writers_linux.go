package disk

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// HasWriter reports whether a file is known to be open for writing. The kernel grants no lease on one that is.
func HasWriter(file *os.File) bool {
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK) // or it ends when the file is closed
	}
	return errors.Is(err, unix.EAGAIN)
}

package tree

import (
	"os"

	"golang.org/x/sys/unix"
)

func exchange(dir *os.Root, a, b string) error {
	return in(dir, func(fd int) error { return unix.RenameatxNp(fd, a, fd, b, unix.RENAME_SWAP) })
}

func renameExclusive(dir *os.Root, from, to string) error {
	return in(dir, func(fd int) error { return unix.RenameatxNp(fd, from, fd, to, unix.RENAME_EXCL) })
}

package disk

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Whiteout makes the file by which a layer of an overlay hides a name in those below it.
func Whiteout(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.NewSyscallError("mknod", unix.Mknod(path, unix.S_IFCHR, 0))
}

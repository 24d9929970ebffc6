//go:build linux || darwin

package tree

import (
	"os"
	"syscall"
)

func in(dir *os.Root, do func(fd int) error) error {
	file, err := dir.OpenFile(".", os.O_RDONLY|nonblock, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	return do(int(file.Fd()))
}

// keepOwner gives a draft the owner of the file that it replaces, where that is permitted.
func keepOwner(dir *os.Root, name, draft string) {
	if info, err := dir.Lstat(name); err == nil {
		if owner := info.Sys().(*syscall.Stat_t); int(owner.Uid) != os.Geteuid() || int(owner.Gid) != os.Getegid() {
			_ = dir.Lchown(draft, int(owner.Uid), int(owner.Gid))
		}
	}
}

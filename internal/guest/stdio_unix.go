//go:build unix

package guest

import (
	"fmt"
	"io"
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

// seizeStdio takes stdin and stdout for the link and puts them beyond the
// reach of commands, which run as the same user.
func seizeStdio() (io.ReadWriteCloser, error) {
	if err := forbidInspection(); err != nil {
		return nil, fmt.Errorf("shielding the guest from its commands: %w", err)
	}
	// A stray "kill 1" or "pkill iflow" must not end the run; only the link does.
	// Ignoring the signals instead would be inherited by every command.
	signal.Notify(make(chan os.Signal, 1),
		unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGABRT, unix.SIGTERM, unix.SIGPIPE)

	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	var files [2]*os.File
	for fd := range files {
		private, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 3)
		if err != nil {
			return nil, err
		}
		if err := unix.Dup2(int(null.Fd()), fd); err != nil {
			return nil, err
		}
		files[fd] = os.NewFile(uintptr(private), "link")
	}
	return duplex{files[0], files[1]}, nil
}

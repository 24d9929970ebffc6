package guest

import (
	"errors"
	"os"
	"os/signal"

	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"iflow/internal/shared/link"
)

// forbidInspection closes /proc/PID/fd, /proc/PID/mem and ptrace to other processes.
func forbidInspection() error {
	return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
}

// settleProcess does what an engine has left undone.
func settleProcess(setup link.Setup) error {
	if setup.Umask != nil {
		unix.Umask(*setup.Umask)
	}
	if setup.NoNewPrivileges {
		return llsyscall.AllThreadsPrctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	}
	return nil
}

// reapOrphans does the duty of process 1, and never returns.
//
// The kernel makes orphans children of the main thread, while os/exec starts
// ours from other threads, since the main goroutine keeps this one to itself.
// Waiting for this thread's children alone therefore never takes an exit status
// that os/exec is waiting for.
func reapOrphans() {
	exited := make(chan os.Signal, 1)
	signal.Notify(exited, unix.SIGCHLD)
	for range exited {
		for {
			if pid, _ := unix.Wait4(-1, nil, unix.WNOHANG|unix.WNOTHREAD, nil); pid <= 0 {
				break
			}
		}
	}
}

// Alone asks the kernel to signal every other process, with no signal. Unlike a look
// through /proc, that cannot miss one that keeps changing its id.
func (g *guest) Alone() bool {
	return (os.Getpid() == 1 || g.underWarden) && errors.Is(unix.Kill(-1, 0), unix.ESRCH)
}

//go:build unix

package remotes

import (
	"os/exec"
	"syscall"
)

// detach keeps a command and its children from the user's terminal, and ends them together.
// The signal is one on which git removes its locks.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
}

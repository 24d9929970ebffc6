package remotes

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// detach keeps a command and its children from the user's console.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW}
}

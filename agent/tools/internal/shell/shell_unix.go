//go:build unix

package shell

import (
	"errors"
	"os/exec"
	"strings"
	"syscall"
)

func findProgram() string {
	for _, name := range []string{"bash", "sh"} {
		if program, err := exec.LookPath(name); err == nil {
			return program
		}
	}
	return "/bin/sh"
}

func arguments(init, command string) []string {
	if init != "" {
		// On the same line, so that the shell's messages number the command's lines rightly.
		command = ". '" + strings.ReplaceAll(init, "'", `'\''`) + "'; " + command
	}
	return []string{"-c", command}
}

// ownGroup asks for a session, which also keeps the command from opening the
// user's terminal to ask for a password.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// signal sends sig to the process group and reports whether it has members.
func (p *Process) signal(sig syscall.Signal) bool {
	// A number is not reused while its group lives. So if a process has it
	// although ours has been reaped, any such group is somebody else's.
	if isClosed(p.exited) && !errors.Is(syscall.Kill(p.PID(), 0), syscall.ESRCH) {
		return false
	}
	return syscall.Kill(-p.PID(), sig) == nil
}

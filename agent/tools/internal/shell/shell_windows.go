package shell

import (
	"os/exec"
	"strconv"
	"syscall"
)

func findProgram() string {
	if program, err := exec.LookPath("pwsh"); err == nil {
		return program
	}
	return "powershell"
}

// arguments has no use for the init script, which is written for a POSIX shell.
func arguments(_, command string) []string {
	return []string{"-NoProfile", "-NonInteractive", "-Command", command}
}

func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// signal ends the command's tree of processes, for any sig but 0, and reports
// whether there was one. The tree cannot be found once its root has exited.
func (p *Process) signal(sig syscall.Signal) bool {
	if isClosed(p.exited) {
		return false
	}
	if sig != 0 && exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(p.PID())).Run() != nil {
		_ = p.cmd.Process.Kill()
	}
	return true
}

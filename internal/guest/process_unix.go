//go:build unix

package guest

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// isolate gives the command a session of its own, with its stdin as the
// controlling terminal if that is one.
func isolate(cmd *exec.Cmd, terminal bool) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: terminal}
}

func signalGroup(leader *os.Process, name string) {
	_ = unix.Kill(-leader.Pid, unix.SignalNum(name))
}

// exitStatus is the number that a shell would report.
func exitStatus(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

// readable reports whether a read would not wait: there is data, or nothing can write any more.
func readable(end syscall.Conn) (ready bool) {
	if conn, err := end.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { // it fails only for a closed file
			asked := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
			_, err := unix.Poll(asked, 0)
			ready = err == nil && asked[0].Revents&(unix.POLLIN|unix.POLLHUP) != 0
		})
	}
	return ready
}

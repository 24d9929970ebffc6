package guest

import (
	"os"
	"os/exec"
	"syscall"
)

func isolate(*exec.Cmd, bool) {}

// signalGroup ends the process, which is all that a signal can mean here.
func signalGroup(leader *os.Process, _ string) {
	_ = leader.Kill()
}

func exitStatus(state *os.ProcessState) int {
	return min(state.ExitCode(), 255)
}

// readable cannot tell, since a pipe cannot be polled here.
func readable(syscall.Conn) bool { return false }

//go:build unix

package egress

import (
	"os"
	"os/exec"
	"syscall"

	"iflow/internal/shared/outflow"
)

// tether runs $0, and ends the process group when descriptor 3 reaches its end.
// The kernel sees to that even if the other end's holder is killed.
const tether = `{ trap '' TERM; read -r _ <&3; kill -TERM 0; sleep 1; kill -KILL 0; } >/dev/null 2>&1 &
exec /bin/sh -c "$0" 3<&-`

func shellCommand(line string) *exec.Cmd { return exec.Command("/bin/sh", "-c", tether, line) }

func startTethered(cmd *exec.Cmd) (wait func() error, release func(), err error) {
	watched, held, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer watched.Close()
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{watched}, &syscall.SysProcAttr{Setsid: true}
	if wait, err = outflow.Start(cmd); err != nil {
		held.Close()
		return nil, nil, err
	}
	return wait, func() { held.Close() }, nil
}

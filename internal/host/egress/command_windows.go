package egress

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"

	"iflow/internal/shared/outflow"
)

func shellCommand(line string) *exec.Cmd {
	cmd := exec.Command(cmp.Or(os.Getenv("ComSpec"), "cmd.exe"))
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /d /s /c "` + line + `"`}
	return cmd
}

// startTethered puts cmd in a job, which Windows ends when its handle is closed.
func startTethered(cmd *exec.Cmd) (wait func() error, release func(), err error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, nil, err
	}
	release = sync.OnceFunc(func() { _ = windows.CloseHandle(job) })
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err == nil {
		wait, err = outflow.Start(cmd)
	}
	if err != nil {
		release()
		return nil, nil, err
	}
	var assigned error
	err = cmd.Process.WithHandle(func(process uintptr) { assigned = windows.AssignProcessToJobObject(job, windows.Handle(process)) })
	if err := errors.Join(err, assigned); err != nil {
		release()
		return nil, nil, errors.Join(err, cmd.Process.Kill())
	}
	return wait, release, nil
}

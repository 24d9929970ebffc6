package runner

import "syscall"

// detach keeps Ctrl-C from a process. It ends with its link.
func detach(*syscall.SysProcAttr) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

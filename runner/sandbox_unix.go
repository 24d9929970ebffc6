//go:build unix

package runner

import "syscall"

// detach keeps the terminal, and so Ctrl-C, from a process. It ends with its link.
func detach(attr *syscall.SysProcAttr) *syscall.SysProcAttr {
	if attr == nil {
		attr = new(syscall.SysProcAttr)
	}
	attr.Setsid = true
	return attr
}

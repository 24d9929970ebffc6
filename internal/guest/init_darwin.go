package guest

import "golang.org/x/sys/unix"

// forbidInspection keeps debuggers from attaching.
func forbidInspection() error {
	return unix.PtraceDenyAttach()
}

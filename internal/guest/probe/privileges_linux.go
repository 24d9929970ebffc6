package probe

import "golang.org/x/sys/unix"

// privileges names those that the process has or could gain.
func privileges() string {
	var sets [2]unix.CapUserData
	if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil || sets[0].Permitted|sets[1].Permitted != 0 {
		return "it has capabilities"
	}
	if barred, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0); barred != 1 {
		return "a set-uid program would raise them"
	}
	return ""
}

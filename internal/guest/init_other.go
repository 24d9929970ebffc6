//go:build !linux

package guest

// reapOrphans never returns. Only on Linux is the guest ever process 1.
func reapOrphans() { select {} }

// Alone cannot tell its processes from the user's.
func (*guest) Alone() bool { return false }

//go:build !linux

package guest

// reapOrphans never returns. Only on Linux is the guest ever process 1.
func reapOrphans() { select {} }

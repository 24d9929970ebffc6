//go:build !linux

package guest

import "iflow/internal/shared/link"

// settleProcess has nothing to do, since engines run the guest on Linux.
func settleProcess(link.Setup) error { return nil }

// reapOrphans never returns. Only on Linux is the guest ever process 1.
func reapOrphans() { select {} }

// Alone cannot tell its processes from the user's.
func (*guest) Alone() bool { return false }

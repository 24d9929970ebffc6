//go:build unix

package keeper

import (
	"os"
	"syscall"
)

// ignored are the signals of the keyboard, and the one for changing a terminal
// that the shell has taken back.
var ignored = []os.Signal{os.Interrupt, syscall.SIGQUIT, syscall.SIGTTOU}

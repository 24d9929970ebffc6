//go:build unix

package disk

import "syscall"

// umask is read before anything else runs, since the only way to read it changes it.
var umask = func() int {
	mask := syscall.Umask(0o077)
	syscall.Umask(mask)
	return mask
}()

// Umask returns the user's, or nil where there is no such thing.
func Umask() *int { return new(umask) }

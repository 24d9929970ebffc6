// Package profiles holds the rules that the kernel enforces where no engine does
// it for us: Seatbelt profiles on macOS, and Landlock and seccomp on Linux.
//
// Other modules can use all of it.
package profiles

// Access is what a sandbox may do with a path.
type Access int

// The kinds of access.
const (
	None Access = iota
	Read
	Write
)

// Grant sets the access to a real path and all beneath it. In a list, a later
// grant overrides an earlier one.
type Grant struct {
	Path   string
	Access Access
}

//go:build !linux

package disk

import "os"

// HasWriter reports whether a file is known to be open for writing, which here it never is.
func HasWriter(*os.File) bool { return false }

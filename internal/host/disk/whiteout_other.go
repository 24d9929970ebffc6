//go:build !linux

package disk

import "errors"

// Whiteout is for overlays, which only Linux has.
func Whiteout(string) error { return errors.ErrUnsupported }

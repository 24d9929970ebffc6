//go:build !linux

package pod

import (
	"errors"
	"time"
)

// Confine needs Linux.
func Confine() (pulse func(), err error) { return nil, errors.ErrUnsupported }

// Prove needs Linux.
func Prove() error { return errors.ErrUnsupported }

// Ward needs Linux.
func Ward(time.Duration) error { return errors.ErrUnsupported }

//go:build !linux

package native

import (
	"context"
	"syscall"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"iflow/internal/shared/hint"
)

var errNotLinux = hint.Errorf("it is made of parts of Linux").Try("name another provider with -s")

// Supported says that this is not Linux, as do the rest.
func Supported() error { return errNotLinux }

// Gaps is for Linux.
func Gaps(int) []string { return nil }

// Try is for Linux.
func Try(context.Context, string, time.Duration) error { return errNotLinux }

// Attr is for Linux.
func Attr(*specs.Spec) *syscall.SysProcAttr { return nil }

// Spawn is for Linux.
func Spawn(string, []string) error { return errNotLinux }

// Build is for Linux.
func Build(string) error { return errNotLinux }

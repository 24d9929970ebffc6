//go:build !linux

package watch

import "os"

// Watcher watches nothing: only Linux can say that all changes so far are reported.
type Watcher struct{}

// Local reports that nothing is known of a folder's file system.
func Local(*os.Root) bool { return false }

// Add reports that the folder is not watched.
func (*Watcher) Add(*os.Root, string) bool { return false }

// Exhausted reports that there is no limit to raise.
func (*Watcher) Exhausted() bool { return false }

// Drain has no event to lose.
func (*Watcher) Drain(func(dir, name string)) bool { return true }

// Close does nothing.
func (*Watcher) Close() {}

//go:build !linux

package scan

import "os"

// watcher watches nothing: only Linux can say that all changes so far are reported.
type watcher struct{ exhausted bool }

func (*watcher) add(*os.Root, string) bool { return false }
func (*watcher) drain(func(string)) bool   { return true }
func (*watcher) close()                    {}

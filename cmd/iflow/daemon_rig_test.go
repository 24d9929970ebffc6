//go:build unix

package main

import (
	"fmt"
	"path/filepath"
	"strings"
)

// marker is a word for the command lines of processes that must not outlive a run.
func (w *world) marker() string { return "marker-of-" + filepath.Base(w.root) }

// startDaemon is a command that leaves a marked process behind, in a session of its own.
func (w *world) startDaemon() string {
	return fmt.Sprintf(`setsid sh -c 'trap "" TERM HUP; while :; do sleep 1; done' %s > /dev/null 2>&1 &`, w.marker())
}

func (w *world) marked() bool { return strings.Contains(w.host("ps -e -ww -o args"), w.marker()) }

func (w *world) awaitNoneMarked() {
	w.t.Helper()
	w.await("the sandbox's processes to end", func() bool { return !w.marked() })
}

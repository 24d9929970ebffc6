//go:build unix

package store

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"iflow/internal/host/workspace/store/internal/scan"
)

// opened is the folder in /proc of a process that has each file open.
type opened map[string]string

// openFiles finds nothing where there is no /proc, and nothing of other users' processes.
func openFiles() opened {
	found := opened{}
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*") // the pattern is valid
	for _, descriptor := range descriptors {
		if path, err := os.Readlink(descriptor); err == nil {
			found[path] = filepath.Dir(filepath.Dir(descriptor))
		}
	}
	return found
}

// user names a process that has a database open or locked, if there is one.
func (o opened) user(database string) string {
	for _, ending := range append([]string{""}, scan.Journals...) {
		// One that still works on a deleted database would take the new journal for its own.
		for _, path := range []string{database + ending, database + ending + " (deleted)"} {
			if process := o[path]; process != "" {
				name, _ := os.ReadFile(process + "/comm")
				return fmt.Sprintf("process %s (%s)", filepath.Base(process), quote(strings.TrimSpace(string(name))))
			}
		}
		if locked(database + ending) {
			return "another process"
		}
	}
	return ""
}

func locked(path string) bool {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK
}

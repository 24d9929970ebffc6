//go:build unix

package disk

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Opened is the folder in /proc of a process that has each file open.
type Opened map[string]string

// OpenFiles finds nothing where there is no /proc, and nothing of other users' processes.
func OpenFiles() Opened {
	found := Opened{}
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*") // the pattern is valid
	for _, descriptor := range descriptors {
		if path, err := os.Readlink(descriptor); err == nil {
			found[path] = filepath.Dir(filepath.Dir(descriptor))
		}
	}
	return found
}

// User names a process that has a database open or locked, if there is one.
func (o Opened) User(database string) string {
	for _, ending := range append([]string{""}, Journals...) {
		// One that still works on a deleted database would take the new journal for its own.
		for _, path := range []string{database + ending, database + ending + " (deleted)"} {
			if process := o[path]; process != "" {
				name, _ := os.ReadFile(process + "/comm")
				return fmt.Sprintf("process %s (%s)", filepath.Base(process), strings.Trim(strconv.Quote(strings.TrimSpace(string(name))), `"`))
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

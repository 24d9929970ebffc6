package watch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

const changes = unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CLOSE_WRITE | unix.IN_CREATE | unix.IN_DELETE |
	unix.IN_MOVE | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF

// local is the file systems that only this kernel writes to.
var local = []uint32{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC}

// Watcher reads inotify's queue on demand. An event is queued before the call that
// causes it returns, so an empty queue means no change; a library that delivers
// events from a goroutine cannot promise that.
type Watcher struct {
	mu        sync.Mutex
	fd        int
	exhausted bool
	paths     map[int32]string // nil until there is a descriptor
}

// Local reports whether a folder is on one of those. There a folder's times also change with each name in it.
func Local(dir *os.Root) bool {
	file, err := dir.OpenFile(".", os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	return isLocal(file)
}

func isLocal(file *os.File) bool {
	var system unix.Statfs_t
	return unix.Fstatfs(int(file.Fd()), &system) == nil && slices.Contains(local, uint32(system.Type))
}

// Add reports whether changes to the entries of a folder will be seen.
func (w *Watcher) Add(dir *os.Root, path string) bool {
	file, err := dir.OpenFile(".", os.O_RDONLY|unix.O_NONBLOCK, 0) // the flag spares four system calls
	if err != nil {
		return false
	}
	defer file.Close()
	if !isLocal(file) {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.paths == nil {
		if w.fd, err = unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC); err != nil {
			w.exhausted = true
			return false
		}
		w.paths = map[int32]string{}
	}
	descriptor, err := unix.InotifyAddWatch(w.fd, "/proc/self/fd/"+strconv.Itoa(int(file.Fd())), changes)
	if err == nil {
		w.paths[int32(descriptor)] = path
	}
	w.exhausted = w.exhausted || errors.Is(err, unix.ENOSPC)
	return err == nil
}

// Exhausted reports whether the user's limit on watches was reached.
func (w *Watcher) Exhausted() bool { return w.exhausted }

// Drain calls changed for each entry that has, with an empty name for the folder itself.
// It reports whether no event was lost.
func (w *Watcher) Drain(changed func(dir, name string)) (complete bool) {
	if w.paths == nil {
		return true
	}
	complete = true
	for buffer := make([]byte, 16<<10); ; {
		n, err := unix.Read(w.fd, buffer)
		if err != nil {
			return complete && errors.Is(err, unix.EAGAIN)
		}
		for events := buffer[:n]; len(events) > 0; {
			var event unix.InotifyEvent
			size, _ := binary.Decode(events, binary.NativeEndian, &event) // the kernel sends whole events
			name := string(bytes.TrimRight(events[size:][:event.Len], "\x00"))
			events = events[size+int(event.Len):]
			if event.Mask&(unix.IN_Q_OVERFLOW|unix.IN_UNMOUNT) != 0 {
				complete = false
			}
			if path, known := w.paths[event.Wd]; known {
				changed(path, name)
			}
			if event.Mask&unix.IN_IGNORED != 0 {
				delete(w.paths, event.Wd)
			}
		}
	}
}

// Close stops watching.
func (w *Watcher) Close() {
	if w.paths != nil {
		unix.Close(w.fd)
		w.paths = nil
	}
}

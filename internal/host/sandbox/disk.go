package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/docker/go-units"

	"iflow/internal/host/disk"
	"iflow/internal/shared/hint"
)

// ErrFillsDisk means that a sandbox was stopped before its home folder could leave
// no room for checkpoints.
var ErrFillsDisk = errors.New("the disk is full")

const (
	// diskReserve is the room that a home folder must leave, unless the disk had
	// less than four times that. Then it is a quarter.
	diskReserve = 1 << 30
	diskPoll    = 100 * time.Millisecond
)

// diskWatch keeps the folders that last between a project's sandboxes from filling
// their disk, which is also that of the checkpoints. An ordinary user can set no quota.
type diskWatch struct {
	dir     string
	began   time.Time
	reserve int64
	// stop ends the sandbox.
	stop func() error

	mu      sync.Mutex
	measure int64 // the free space below which the folders are next measured
	failure error // set once the sandbox has been stopped
}

// watchDisk watches until ctx ends.
func watchDisk(ctx context.Context, dir string, stop func() error) *diskWatch {
	reserve := min(diskReserve, disk.Free(dir)/4)
	w := &diskWatch{dir: dir, began: time.Now().Add(-diskPoll), reserve: reserve, measure: reserve, stop: stop}
	go func() {
		for tick := time.Tick(diskPoll); w.check() == nil; {
			select {
			case <-tick:
			case <-ctx.Done():
				return
			}
		}
	}()
	return w
}

// check stops the sandbox if it has taken the reserve, and empties those folders.
// They hold only what can be installed again, and half a cache is worse than none.
func (w *diskWatch) check() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	free := disk.Free(w.dir)
	if free >= w.reserve {
		w.measure = w.reserve
	}
	if w.failure != nil || free >= w.measure {
		return w.failure
	}
	// Something else may be filling the disk, and then it is measured less often.
	w.measure = free / 2
	size := w.written()
	if size < w.reserve {
		return nil
	}
	_ = w.stop() // it never fails
	folders, _ := os.ReadDir(w.dir)
	for _, folder := range folders {
		_ = os.Chmod(filepath.Join(w.dir, folder.Name()), 0o700)
		entries, _ := os.ReadDir(filepath.Join(w.dir, folder.Name()))
		for _, entry := range entries {
			_ = disk.RemoveAll(filepath.Join(w.dir, folder.Name(), entry.Name())) // the next checkpoint tells if that has failed
		}
	}
	w.failure = hint.Errorf("%w: the sandbox wrote %s into its home folder, so it was stopped and that was emptied", ErrFillsDisk, units.BytesSize(float64(size))).
		Try("make room on the disk of %s, or share a larger folder with SANDBOX_MOUNTS", w.dir)
	return w.failure
}

// written returns the size of the files that have changed since the start.
func (w *diskWatch) written() (size int64) {
	root, err := os.OpenRoot(w.dir)
	if err != nil {
		return 0
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error { // it passes over what it cannot read
		info, statErr := root.Lstat(name)
		switch {
		case err != nil || statErr != nil:
		case entry.IsDir() && info.Mode().Perm()&0o700 != 0o700:
			_ = root.Chmod(name, info.Mode().Perm()|0o700) // or it could hide what is in it
		case !entry.IsDir() && disk.ChangeTime(info).After(w.began):
			size += info.Size()
		}
		return nil
	})
	return size
}

package disk

import (
	"io/fs"
	"time"
)

// FileID tells one file from another. It is zero where the system has none.
type FileID struct{ Device, Inode uint64 }

// Stamp changes whenever a file does, since no program can set the change time. On a local
// file system, a folder's changes with each name in it.
type Stamp struct {
	ID                      FileID
	Size, Modified, Changed int64
}

// StampOf returns a file's.
func StampOf(info fs.FileInfo) Stamp {
	return Stamp{IDOf(info), info.Size(), info.ModTime().UnixNano(), ChangeTime(info).UnixNano()}
}

// Settled reports whether a write after now would get a later stamp. One within
// the same tick of the file system's clock would not.
func (s Stamp) Settled(now time.Time) bool {
	tick := 50 * time.Millisecond
	if s.Changed%int64(10*time.Millisecond) == 0 {
		tick = 2 * time.Second // a coarse clock, such as FAT's
	}
	return s.Changed < now.Add(-tick).UnixNano()
}

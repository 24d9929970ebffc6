package ignore

import (
	"cmp"
	"io"
	"os"
)

func openForListing(dir *os.Root) (*os.File, error) { return dir.Open(".") }

// Open opens a regular file for reading, and returns its size. It works only until the Visitor returns.
func (e Entry) Open() (_ io.ReadCloser, size int64, err error) {
	file, err := e.parent.Open(e.Name())
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, 0, cmp.Or(err, errNotRegular)
	}
	return file, info.Size(), nil
}

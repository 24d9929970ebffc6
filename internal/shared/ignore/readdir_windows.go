package ignore

import (
	"io/fs"
	"os"
)

// readTypes lists a directory by name.
func readTypes(dir *os.Root) ([]fs.DirEntry, error) { return fs.ReadDir(dir.FS(), ".") }

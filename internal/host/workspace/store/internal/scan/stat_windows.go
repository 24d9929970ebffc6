package scan

import (
	"io/fs"
	"math"
)

func identify(fs.FileInfo) identity { return identity{} }

func hasOtherNames(fs.FileInfo) bool { return false }

// FreeSpace is not measured here.
func FreeSpace(string) int64 { return math.MaxInt64 }

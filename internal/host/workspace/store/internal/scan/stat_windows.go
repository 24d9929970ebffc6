package scan

import "io/fs"

func identify(fs.FileInfo) identity { return identity{} }

func hasOtherNames(fs.FileInfo) bool { return false }

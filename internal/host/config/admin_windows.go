package config

import "io/fs"

// adminOnly is never taken for granted: any user can make a folder in ProgramData.
func adminOnly(fs.FileInfo) bool { return false }

// isOwn has no owner to go by.
func isOwn(fs.FileInfo) bool { return true }

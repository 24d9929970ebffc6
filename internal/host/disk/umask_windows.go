package disk

// Umask returns nil, since Windows has none.
func Umask() *int { return nil }

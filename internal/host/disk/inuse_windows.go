package disk

// Opened knows of no process: Windows itself refuses to replace a database that is open.
type Opened struct{}

// OpenFiles finds nothing.
func OpenFiles() Opened { return Opened{} }

// User names nobody.
func (Opened) User(string) string { return "" }

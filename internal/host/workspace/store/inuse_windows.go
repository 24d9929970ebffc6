package store

// opened knows of no process: Windows itself refuses to replace a database that is open.
type opened struct{}

func openFiles() opened           { return opened{} }
func (opened) user(string) string { return "" }

package outflow

import (
	"io"
	"os"
)

// drain is never called, since a pipe cannot miss a deadline here.
func drain(io.Writer, *os.File) error { return nil }

package guest

import (
	"io"
	"os"
)

// seizeStdio takes stdin and stdout for the link. A guest runs on Windows only
// with the sandbox off, so there is nothing to shield them from.
func seizeStdio() (io.ReadWriteCloser, error) {
	return duplex{os.Stdin, os.Stdout}, nil
}

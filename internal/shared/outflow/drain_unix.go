//go:build unix

package outflow

import (
	"cmp"
	"io"
	"os"
	"syscall"
	"time"
)

// drain lifts a pipe's deadline and copies what it holds now, without waiting for more.
func drain(out io.Writer, pipe *os.File) (err error) {
	conn, err := pipe.SyscallConn()
	if err = cmp.Or(err, pipe.SetReadDeadline(time.Time{})); err != nil {
		return err
	}
	buf := make([]byte, PipeCapacity)
	_ = conn.Read(func(fd uintptr) bool {
		if n, _ := syscall.Read(int(fd), buf); n > 0 {
			_, err = out.Write(buf[:n])
		}
		return true
	})
	return err
}

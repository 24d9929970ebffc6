package guest

import (
	"io"
	"syscall"
	"time"

	"iflow/internal/shared/outflow"
)

const pause = 250 * time.Millisecond

// outputEnd is the guest's end of a pipe or a pseudo-terminal.
type outputEnd interface {
	io.Reader
	syscall.Conn
}

// passOn copies a command's output until it ends. A daemon may hold the pipe
// open for ever, so once the command has exited, a pause ends the copy too, as
// does more output than the pipe can have held. An [outflow.Flow] would need
// deadlines, which a pseudo-terminal may lack.
func passOn(to io.Writer, from outputEnd, exited <-chan struct{}) {
	chunks, done := make(chan []byte), make(chan struct{})
	defer close(done)
	go func() {
		defer close(chunks)
		for {
			chunk := make([]byte, 32<<10)
			n, err := from.Read(chunk)
			select {
			case chunks <- chunk[:n]:
			case <-done:
				return
			}
			if err != nil {
				return
			}
		}
	}()

	var silence <-chan time.Time
	for late := 0; late <= outflow.PipeCapacity; {
		select {
		case <-exited:
			exited, silence = nil, time.After(pause)
		case <-silence:
			if !readable(from) {
				return
			}
			silence = time.After(pause) // it was the guest that paused, as on a busy machine
		case chunk, open := <-chunks:
			if _, err := to.Write(chunk); !open || err != nil {
				return
			}
			if exited == nil {
				late, silence = late+len(chunk), time.After(pause)
			}
		}
	}
}

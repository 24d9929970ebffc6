package link

import (
	"io"
	"runtime"
	"sync"
	"time"
	"weak"

	"github.com/hashicorp/yamux"
)

// wire is the connection under the multiplexer.
//
// From the start of a shutdown to its end, yamux spins in every blocked Read and
// Write, and a few hundred of those starve the shutdown for minutes. Its first
// step is to close the wire, so that makes them all time out.
type wire struct {
	io.ReadWriteCloser
	streams sync.Map // of weak.Pointer[yamux.Stream]
}

func (w *wire) track(stream *yamux.Stream) {
	key := weak.Make(stream)
	w.streams.Store(key, none{})
	runtime.AddCleanup(stream, func(key weak.Pointer[yamux.Stream]) { w.streams.Delete(key) }, key)
}

func (w *wire) Close() error {
	for key := range w.streams.Range {
		if stream := key.(weak.Pointer[yamux.Stream]).Value(); stream != nil {
			_ = stream.SetDeadline(time.Now())
		}
	}
	return w.ReadWriteCloser.Close()
}

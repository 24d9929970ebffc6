package link

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/yamux"

	"iflow/internal/shared/chat"
)

func TestAFloodFitsInBoundedMemory(t *testing.T) {
	const heapCap = 768 << 20 // for both ends
	filled := func(head, item, tail string) []byte {
		return framed(head + strings.Repeat(item, (maxMessage-len(head+tail))/len(item)) + tail)
	}
	for _, test := range []struct {
		name  string
		frame []byte
		calls int
		want  error
	}{
		{"the largest messages", filled(`{"complete":{"text":"`, "x", `"}}`), 24, nil},
		{"messages that grow when they are decoded", filled(`{"report":{"images":[`, "{},", `{}]}}`), 24, ErrProtocol},
		{"as many calls as may be open", framed(`{"complete":{"text":"` + strings.Repeat("x", 200<<10) + `"}}`), maxOpenCalls, nil},
	} {
		g := rogue(t, func(_ net.Conn, mux *yamux.Session, prompt *yamux.Stream) {
			var calls sync.WaitGroup
			for range test.calls {
				calls.Go(func() {
					if stream, err := mux.OpenStream(); err == nil {
						_, _ = stream.Write(test.frame)
						finish(stream)
					}
				})
			}
			calls.Wait()
			_ = respond(prompt, none{}, nil)
		})
		silent := completer(func(context.Context, chat.Turn) (chat.Reply, error) { return chat.Reply{}, nil })
		if err := g.Prompt(t.Context(), silent, ""); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", test.name, err, test.want)
		}
		var memory runtime.MemStats
		if runtime.ReadMemStats(&memory); memory.HeapSys > heapCap {
			t.Fatalf("%s: the heap has been as large as %d MiB", test.name, memory.HeapSys>>20)
		}
	}
}

// FuzzWire has the guest send any bytes at all, and hang up.
func FuzzWire(f *testing.F) {
	// open is the multiplexer's frame that opens a stream with some data.
	open := func(id uint32, data []byte) []byte {
		header := binary.BigEndian.AppendUint32([]byte{0, 0, 0, 1}, id)
		return append(binary.BigEndian.AppendUint32(header, uint32(len(data))), data...)
	}
	f.Add(open(2, framed(`{"complete":{}}`)))
	f.Add(append(open(2, framed(`{"dial":{"host":"a","port":1}}`)), open(4, framed(`{"listening":80}`))...))
	f.Add(append(open(2, nil), open(2, nil)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		g := rogue(t, func(wire net.Conn, _ *yamux.Session, _ *yamux.Stream) {
			_, _ = wire.Write(data)
			wire.Close()
		})
		g.SetGate(dialer(func(context.Context, Dial) (net.Conn, error) { return nil, io.EOF }))
		if err := g.Prompt(t.Context(), parrot, ""); err != nil && strings.ContainsAny(err.Error(), "\x1b\a") {
			t.Errorf("an escape came through: %q", err)
		}
	})
}

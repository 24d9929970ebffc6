package link

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"runtime"
	"sync"
	"testing"

	"iflow/internal/shared/chat"
	"iflow/internal/shared/link/relay"
)

// gated returns a guest whose every dial leads to serve.
func gated(t *testing.T, serve func(net.Conn)) (*fakeGuest, *Guest) {
	connect := server(t, serve)
	f := &fakeGuest{dialPort: func(uint16) (net.Conn, error) { return connect() }}
	g := join(t, f)
	g.SetGate(dialer(func(context.Context, Dial) (net.Conn, error) { return connect() }))
	return f, g
}

func TestHalfCloseSurvivesInBothDirections(t *testing.T) {
	f, g := gated(t, echoAtEnd)
	sent := make([]byte, 3<<20+17)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	for name, conn := range map[string]net.Conn{
		"outwards": must(f.host.Dial(t.Context(), Dial{})),
		"inwards":  must(g.DialPort(t.Context(), 1)),
	} {
		must(conn.Write(sent))
		if err := relay.CloseWrite(conn); err != nil {
			t.Fatal(err)
		}
		if got := must(io.ReadAll(conn)); !bytes.Equal(got, sent) {
			t.Errorf("%s: %d bytes came back for %d", name, len(got), len(sent))
		}
		conn.Close()
	}
}

func TestClosingStopsTheFarSide(t *testing.T) {
	stopped := make(chan error)
	f, _ := gated(t, func(conn net.Conn) {
		_, err := io.Copy(conn, rand.NewChaCha8([32]byte{}))
		stopped <- err
	})
	conn := must(f.host.Dial(t.Context(), Dial{}))
	must(io.CopyN(io.Discard, conn, 1<<20))
	conn.Close()
	if err := <-stopped; err == nil {
		t.Fatal("the endless download ended by itself")
	}
}

func TestDialErrors(t *testing.T) {
	f := new(fakeGuest)
	g := join(t, f)
	if _, err := f.host.Dial(t.Context(), Dial{}); err == nil || err.Error() != "the sandbox has no network" {
		t.Errorf("without a gate: got %v", err)
	}

	want := Refusal{"a.test:443", "no", "--allow-host a.test"}
	g.SetGate(dialer(func(context.Context, Dial) (net.Conn, error) { return nil, &want }))
	// More than the limit, since a refusal must give its place back.
	for range 2 * maxOpenCalls {
		_, err := f.host.Dial(t.Context(), Dial{})
		if got, ok := errors.AsType[*Refusal](err); !ok || *got != want {
			t.Fatalf("got %v", err)
		}
	}
}

func TestCancellingADialReachesTheGate(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	seen := make(chan error, 1)
	f := new(fakeGuest)
	join(t, f).SetGate(dialer(func(ctx context.Context, _ Dial) (net.Conn, error) {
		cancel()
		<-ctx.Done()
		seen <- ctx.Err()
		return nil, ctx.Err()
	}))
	if _, err := f.host.Dial(ctx, Dial{}); !errors.Is(err, context.Canceled) || !errors.Is(<-seen, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

func TestABusyLinkClosesAndEndsItsConnections(t *testing.T) {
	var served sync.WaitGroup
	f, g := gated(t, func(conn net.Conn) {
		defer served.Done()
		_, _ = io.Copy(io.Discard, conn)
	})
	var conns []net.Conn
	for range maxConnections {
		served.Add(1)
		conns = append(conns, must(f.host.Dial(t.Context(), Dial{})))
	}
	g.Close()
	served.Wait()
	for _, conn := range conns {
		if _, err := conn.Read(make([]byte, 1)); err == nil {
			t.Fatal("a connection outlasts the link")
		}
	}
}

func TestAFloodOfDialsLeavesRoomForTheModel(t *testing.T) {
	// The server ignores a half-close, so only an abort frees a place.
	f, g := gated(t, func(net.Conn) { <-t.Context().Done() })
	opened := make(chan net.Conn, 2*maxOpenCalls)
	var flood sync.WaitGroup
	for range cap(opened) {
		flood.Go(func() {
			if conn, err := f.host.Dial(t.Context(), Dial{}); err == nil {
				opened <- conn
			} else if !errors.Is(err, ErrBusy) {
				t.Error(err)
			}
		})
	}
	flood.Wait()
	if len(opened) != maxConnections {
		t.Fatalf("%d connections are open, want %d", len(opened), maxConnections)
	}

	f.prompt = func(ctx context.Context, _ string) error {
		_, err := f.host.Complete(ctx, chat.Turn{})
		return err
	}
	if err := g.Prompt(t.Context(), parrot, ""); err != nil {
		t.Fatal(err)
	}

	(<-opened).Close()
	for {
		if _, err := f.host.Dial(t.Context(), Dial{}); err == nil {
			break
		} else if !errors.Is(err, ErrBusy) {
			t.Fatal(err)
		}
		runtime.Gosched()
	}
}

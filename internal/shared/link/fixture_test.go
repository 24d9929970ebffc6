package link

import (
	"context"
	"io"
	"net"
	"testing"

	"github.com/hashicorp/yamux"

	"iflow/agent/memory"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/link/relay"
)

// fakeGuest is a [Handler] whose behaviour a test fills in.
type fakeGuest struct {
	host     *Host
	prompt   func(ctx context.Context, prompt string) error
	exec     func(ctx context.Context, stdio Stdio) (int, error)
	dialPort func(port uint16) (net.Conn, error)
}

func (f *fakeGuest) Start(host *Host, _ Setup) error    { f.host = host; return nil }
func (f *fakeGuest) Delegate(ctx context.Context) error { return f.prompt(ctx, "") }

func (f *fakeGuest) Prompt(ctx context.Context, p string) error { return f.prompt(ctx, p) }
func (f *fakeGuest) Forward(Destination) error                  { return nil }

func (f *fakeGuest) Exec(ctx context.Context, _ Command, stdio Stdio) (int, error) {
	return f.exec(ctx, stdio)
}

func (f *fakeGuest) Recall(context.Context, memory.Query) (memory.Found, error) {
	return memory.Found{}, nil
}

func (f *fakeGuest) DialPort(_ context.Context, port uint16) (net.Conn, error) {
	return f.dialPort(port)
}

// join links a host to handler, in this process.
func join(t *testing.T, handler Handler) *Guest {
	t.Helper()
	near, far := net.Pipe()
	served := make(chan error, 1)
	go func() { served <- Serve(far, handler) }()
	g := must(Connect(t.Context(), near, Setup{}))
	t.Cleanup(func() {
		g.Close()
		<-served
	})
	return g
}

// rogue links a host to a guest that starts properly, and meets the next
// request with misbehave.
func rogue(t *testing.T, misbehave func(wire net.Conn, mux *yamux.Session, request *yamux.Stream)) *Guest {
	t.Helper()
	near, far := net.Pipe()
	mux := must(newEnd(far, yamux.Server)).mux
	go func() {
		start := must(mux.AcceptStream())
		_ = respond(start, none{}, nil)
		if request, err := mux.AcceptStream(); err == nil {
			misbehave(far, mux, request)
		}
	}()
	g := must(Connect(t.Context(), near, Setup{}))
	t.Cleanup(g.Close)
	return g
}

// completer is an agent.Host that allows everything.
type completer func(context.Context, chat.Turn) (chat.Reply, error)

func (c completer) Complete(ctx context.Context, turn chat.Turn) (chat.Reply, error) {
	return c(ctx, turn)
}
func (completer) Invoke(context.Context, string) (chat.Result, error) { return chat.Result{}, nil }

func (completer) Show(context.Context, chat.Progress) error { return nil }

func (completer) Report(context.Context, chat.Result) error { return nil }
func (completer) Approve(context.Context, chat.Action) (chat.Verdict, error) {
	return chat.Verdict{Allowed: true}, nil
}

var parrot = completer(func(_ context.Context, turn chat.Turn) (chat.Reply, error) {
	return chat.Reply{Calls: []chat.Call{{ID: turn.Text}}}, nil
})

// dialer is a [Gate].
type dialer func(context.Context, Dial) (net.Conn, error)

func (d dialer) Dial(ctx context.Context, dial Dial) (net.Conn, error) { return d(ctx, dial) }
func (dialer) Listening(uint16)                                        {}

// server returns a function that connects to serve, over TCP on the loopback.
func server(t *testing.T, serve func(net.Conn)) func() (net.Conn, error) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go relay.Accept(t.Context(), listener, func(conn net.Conn) {
		defer conn.Close()
		serve(conn)
	})
	return func() (net.Conn, error) { return net.Dial("tcp", listener.Addr().String()) }
}

// echoAtEnd answers only after a half-close.
func echoAtEnd(conn net.Conn) {
	all, _ := io.ReadAll(conn)
	_, _ = conn.Write(all)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (*fakeGuest) Alone() bool { return true }

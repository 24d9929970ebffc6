package link

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/hashicorp/yamux"

	"iflow/internal/shared/link/relay"
)

// Network tells the guest how to offer the host's gate to its commands.
type Network struct {
	// Shared is set where the sandbox's loopback is the host's own.
	Shared *Shared `json:"shared,omitempty"`
	// Forward lists places on the host's loopback that appear on the sandbox's.
	Forward []Destination `json:"forward,omitempty"`
	// ProxyLoopback sends connections to the loopback through the proxy too,
	// because the host allows any of its ports.
	ProxyLoopback bool `json:"proxyLoopback,omitempty"`
}

// Shared fixes the proxy's port, and keeps the host's other users from it.
type Shared struct {
	Port     uint16 `json:"port"`
	Password string `json:"password"`
}

// Destination is a host, by name or address, and a port.
type Destination struct {
	Host string `json:"host"`
	Port uint16 `json:"port"`
}

func (d Destination) String() string { return net.JoinHostPort(d.Host, strconv.Itoa(int(d.Port))) }

// Dial asks the host for a connection. The host must validate it.
type Dial struct {
	Destination
	// HTTP promises that the connection will carry plain HTTP requests, which
	// the host may then pass to a proxy of its own without a tunnel.
	HTTP bool `json:"http,omitempty"`
}

// Refusal is the error of a dial that the host does not allow. Each field is
// one line of printable text.
type Refusal struct {
	Destination string `json:"destination"`
	Reason      string `json:"reason"`
	// Remedy is the flag that lifts the refusal, if one does.
	Remedy string `json:"remedy,omitempty"`
}

func (r *Refusal) Error() string {
	text := fmt.Sprintf("the sandbox may not reach %s: %s", r.Destination, r.Reason)
	if r.Remedy != "" {
		text += "\nhint: run iflow with " + r.Remedy
	}
	return text
}

// Gate is the host's side of the sandbox's network. It is called concurrently,
// during a prompt or not.
type Gate interface {
	// Dial fails with a [*Refusal] if the destination is not allowed. The
	// connection outlives ctx.
	Dial(ctx context.Context, dial Dial) (net.Conn, error)
	// Listening says that a server in the sandbox has opened a port.
	Listening(port uint16)
}

// SetGate has gate serve the guest from now on. Without one, every dial fails.
func (g *Guest) SetGate(gate Gate) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.gate = gate
}

// DialPort connects to a port on the sandbox's loopback.
func (g *Guest) DialPort(ctx context.Context, port uint16) (net.Conn, error) {
	return dial(ctx, g.end, toGuest{DialPort: &port})
}

// Forward adds to [Network.Forward].
func (g *Guest) Forward(ctx context.Context, to Destination) error {
	_, err := ask[none](ctx, g, toGuest{Forward: &to})
	return err
}

// Dial is [Gate.Dial] for the guest. It can also fail with [ErrBusy].
func (h *Host) Dial(ctx context.Context, request Dial) (net.Conn, error) {
	return dial(ctx, h.end, toHost{Dial: &request})
}

// Listening is [Gate.Listening] for the guest.
func (h *Host) Listening(ctx context.Context, port uint16) error {
	_, err := call[none](ctx, h.end, toHost{Listening: &port})
	return err
}

// maxConnections leaves half of the link's calls to all else.
const maxConnections = maxOpenCalls / 2

// ErrBusy is the error of a dial beyond the limit.
var ErrBusy = fmt.Errorf("the limit of %d open connections is reached", maxConnections)

// dialed is the answer to a request for a connection. Unless it holds a
// refusal, the stream goes on as a [conn].
type dialed struct {
	Refusal *Refusal `json:"refusal,omitempty"`
}

// dial makes a request for a connection. ctx has no effect once that is open.
func dial[Request any](ctx context.Context, e *end, request Request) (net.Conn, error) {
	if !e.connections.TryAcquire(1) {
		return nil, ErrBusy
	}
	stream, err := send(ctx, e, request)
	if err != nil {
		e.connections.Release(1)
		return nil, err
	}
	answer, err := await[dialed](ctx, e, stream)
	c := newConn(stream)
	go func() {
		// The other side counts the call until it has closed, so we do too.
		<-c.gone
		e.connections.Release(1)
	}()
	if answer.Refusal != nil {
		err = answer.Refusal
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// answerDial opens a connection for the other side and carries it to its end.
func answerDial(ctx context.Context, stream *yamux.Stream, open func(context.Context) (net.Conn, error)) error {
	opening, stop := whileWanted(ctx, stream)
	target, err := open(opening)
	stop()
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return respond(stream, dialed{refusal}, nil)
	}
	if err != nil {
		return respond(stream, dialed{}, err)
	}
	if err := respond(stream, dialed{}, nil); err != nil {
		target.Close()
		return err
	}
	c := newConn(stream)
	relay.Join(ctx, c, target)
	<-c.gone
	return nil
}

// Package egress is the gate between a sandbox and the network. It runs on the
// host, where it judges each destination that the guest asks for, resolves and
// dials it, and records the decision. Nothing is allowed by default.
//
// Make a gate with [New], pass [Gate.Prepare]'s additions to each guest, and
// [Gate.Attach] it. [Gate.Dial] is where the decision is made.
package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"

	"iflow/internal/link"
)

// ErrInvalid marks a malformed host pattern, port or proxy address.
var ErrInvalid = errors.New("not valid")

// Entry is a value as the user wrote it.
type Entry struct {
	Value string
	// Source is the flag, setting or variable that it comes from.
	Source string
}

// Config is what the user allows, and how the gate reaches the user.
type Config struct {
	// Allow holds HOST[:PORT], *.DOMAIN[:PORT] and @PRESET.
	Allow []Entry
	// Remembered holds what Remember was given in earlier runs. Unlike Allow, it
	// does not let a public name lead to a private address.
	Remembered []Entry
	// Open, if set, names the setting that opens the public internet.
	Open string
	// Forward holds ports of the host's loopback that appear on the sandbox's,
	// and Publish the reverse.
	Forward, Publish []Entry
	// SharedLoopback is set where the two loopbacks are one.
	SharedLoopback bool

	// Env is the host's own environment, with nothing from the project. It names
	// mirrors, proxies and certificate authorities.
	Env []string
	// Home is the user's home folder.
	Home string
	// Writable lists the folders that the sandbox can change. No configuration is
	// read from them, and no program run.
	Writable []string
	// Proxy takes the place of the proxies in Env.
	Proxy string
	// Log is the file that decisions are appended to, if any.
	Log string

	Hooks
}

// Hooks reach the user. Each may be nil, and may be called concurrently.
type Hooks struct {
	// Ask is asked about a destination that no rule allows. pattern is what
	// ThisRun and Always would add. ctx ends when the gate is closed.
	Ask func(ctx context.Context, to link.Destination, pattern string) Answer
	// Remember stores a pattern that the user allows for ever.
	Remember func(pattern string)
	// Refused hears of the first refusal of each destination.
	Refused func(*link.Refusal)
	// Listening hears, once, of a port in the sandbox that [Gate.Publish] could publish.
	Listening func(port uint16)
}

// Gate implements [link.Gate]. It is safe for concurrent use.
type Gate struct {
	config   Config
	machine  machine
	upstream upstream
	shared   *link.Shared
	ledger   ledger

	alive context.Context
	end   context.CancelFunc

	mu        sync.Mutex
	rules     []rule
	handed    []handover // the mirrors of the presets in use
	questions map[string]*question
	forwarded []link.Destination
	published []rule
	noticed   map[uint16]bool
	guest     Guest
}

// machine is all that the gate asks of the host's system.
type machine struct {
	lookup    func(ctx context.Context, host string) ([]netip.Addr, error)
	dial      func(ctx context.Context, address string) (net.Conn, error)
	addresses func() ([]net.Addr, error)
	// root is the folder that holds etc and usr.
	root string
	// commandPort is where the proxy command listens.
	commandPort uint16
}

// New opens the published ports and starts the proxy command, if there is one.
// ctx covers only that. The caller must close the gate.
func New(ctx context.Context, config Config) (*Gate, error) {
	return newGate(ctx, config, machine{
		lookup: func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		},
		dial: func(ctx context.Context, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		},
		addresses:   net.InterfaceAddrs,
		root:        "/",
		commandPort: 8877,
	})
}

func newGate(ctx context.Context, config Config, m machine) (*Gate, error) {
	g := &Gate{
		config:    config,
		machine:   m,
		ledger:    ledger{path: config.Log},
		questions: map[string]*question{},
		noticed:   map[uint16]bool{},
	}
	g.alive, g.end = context.WithCancel(context.Background())
	if err := g.start(ctx); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

func (g *Gate) start(ctx context.Context) (err error) {
	if g.config.SharedLoopback {
		if g.shared, err = chooseShared(); err != nil {
			return err
		}
	}
	for _, step := range []struct {
		entries []Entry
		add     func(context.Context, Entry) error
	}{
		{g.config.Allow, g.Allow},
		{g.config.Remembered, g.recall},
		{g.config.Forward, g.Forward},
		{g.config.Publish, g.Publish},
	} {
		for _, entry := range step.entries {
			if err := step.add(ctx, entry); err != nil {
				return err
			}
		}
	}
	if g.config.Open != "" {
		g.rules = append(g.rules, rule{pattern{wildcard: true}, g.config.Open, public})
	}
	return g.openUpstream(ctx)
}

// Prepare adds to a guest's setup: the network, the user's mirrors and the
// host's certificate authorities. Variables that setup already has prevail.
func (g *Gate) Prepare(setup link.Setup) link.Setup {
	g.mu.Lock()
	defer g.mu.Unlock()
	setup.Network = &link.Network{Shared: g.shared, ProxyLoopback: slices.ContainsFunc(g.rules, rule.allOfLoopback)}
	if g.shared == nil {
		setup.Network.Forward = slices.Clone(g.forwarded)
	}
	for _, h := range append([]handover{g.host().authorities()}, g.handed...) {
		setup.Env = slices.Concat(h.env, setup.Env)
		setup.Files = slices.Concat(setup.Files, h.files)
	}
	return setup
}

// Guest is the part of [link.Guest] that a gate uses.
type Guest interface {
	SetGate(gate link.Gate)
	DialPort(ctx context.Context, port uint16) (net.Conn, error)
	Forward(ctx context.Context, to link.Destination) error
}

// Attach serves guest, in place of any earlier one.
func (g *Gate) Attach(guest Guest) {
	g.mu.Lock()
	g.guest = guest
	g.mu.Unlock()
	guest.SetGate(g)
}

// Close ends questions, published ports and the proxy command. Its error says
// that the log is incomplete. A second call is harmless.
func (g *Gate) Close() error {
	g.end()
	g.upstream.close()
	return g.ledger.failure()
}

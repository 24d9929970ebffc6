// Package egress is the gate between a sandbox and the network. It runs on the
// host, where it judges each destination that the guest asks for, resolves and
// dials it, and records the decision. Nothing is allowed by default.
//
// Make a gate with [New], then [Gate.Prepare] the setup of each guest and
// [Gate.Attach] it. [Gate.Dial] is where the decision is made. On the hosts of
// [Gate.AddLogin], the gate also reads each request.
package egress

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"

	"iflow/internal/shared/link"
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
	// Forward holds ports of the host's loopback that appear on the sandbox's,
	// and Publish the reverse.
	Forward, Publish []Entry

	// Env is the host's own environment, with nothing from the project. It names
	// mirrors, proxies and certificate authorities.
	Env []string
	// Home is the user's home folder.
	Home string
	// Writable lists the folders that the sandbox can change. No configuration is
	// read from them, and no program run.
	Writable []string
	// Proxy takes the place of the proxies in Env.
	Proxy Entry
	// ProxyCommand starts a proxy on port 8877 that takes the place of all others.
	ProxyCommand Entry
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
	// Failed hears of the first failure to reach each allowed destination, but for the loopback's,
	// which programs poll.
	Failed func(error)
	// Offer returns the name of a login that would reach a destination which no rule
	// allows, if that is to be suggested in place of asking.
	Offer func(to link.Destination) string
	// Tell hears what a login has refused, and why one has failed.
	Tell func(text string)
	// Listening hears, once, of a port in the sandbox that [Gate.Publish] could publish.
	Listening func(port uint16)
}

// Gate implements [link.Gate]. It is safe for concurrent use.
type Gate struct {
	config   Config
	machine  machine
	upstream upstream
	ledger   ledger
	// authorities are read while the sandbox is planned.
	authorities func() handover

	alive context.Context
	end   context.CancelFunc

	mu        sync.Mutex
	rules     []rule
	handed    []handover // the mirrors of the presets in use
	desk      *desk      // nil until there is a login
	questions map[string]*question
	forwarded []link.Destination
	own       link.Destination // the one of those that leads to a server of iflow's
	published []rule
	noticed   map[uint16]bool
	listening map[uint16]bool // the published ports that are open
	guest     Guest
	shared    *link.Shared // nil where the guest has a loopback of its own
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

// New reads the configuration and starts nothing. Its errors are [ErrInvalid].
func New(config Config) (*Gate, error) {
	return newGate(config, machine{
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

func newGate(config Config, m machine) (*Gate, error) {
	g := &Gate{
		config:    config,
		machine:   m,
		ledger:    ledger{path: config.Log, logins: map[string]*counts{}},
		questions: map[string]*question{},
		listening: map[uint16]bool{},
		noticed:   map[uint16]bool{},
	}
	g.alive, g.end = context.WithCancel(context.Background())
	g.authorities = sync.OnceValue(g.host().authorities)
	go g.authorities()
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
			if err := step.add(g.alive, entry); err != nil {
				return nil, err
			}
		}
	}
	return g, g.chooseUpstream()
}

// Prepare adds to a guest's setup: the network, the user's mirrors, the logins and
// the certificate authorities. Variables that setup already has prevail over the mirrors'.
//
// Home is the sandbox's home folder. sharedPort is zero if the guest has a loopback
// of its own. Otherwise it is a free port for the guest's proxy, and no ports are relayed.
func (g *Gate) Prepare(setup link.Setup, home string, sharedPort uint16) link.Setup {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.shared = nil; sharedPort != 0 {
		g.shared = &link.Shared{Port: sharedPort, Password: rand.Text()}
	}
	setup.Network = &link.Network{Shared: g.shared, ProxyLoopback: slices.ContainsFunc(g.rules, rule.allOfLoopback)}
	if g.shared == nil {
		setup.Network.Forward = slices.Clone(g.forwarded)
	} else if slices.ContainsFunc(g.forwarded, g.desk.serves) { // only the proxy leads to the gate
		setup.Network.ProxyLoopback = true
	}
	for _, h := range g.handed {
		setup.Env, setup.Files = slices.Concat(h.env, setup.Env), slices.Concat(setup.Files, h.files)
	}
	if g.desk == nil {
		return g.authorities().over(setup)
	}
	for _, l := range g.desk.logins {
		setup = handover{l.Env, l.Files}.over(setup)
	}
	return g.host().authoritiesWith(g.desk.authority.Certificate, home, setup.Env).over(setup)
}

// Guest is the part of [link.Guest] that a gate uses.
type Guest interface {
	SetGate(gate link.Gate)
	DialPort(ctx context.Context, port uint16) (net.Conn, error)
	Forward(ctx context.Context, to link.Destination) error
}

// Attach serves guest, in place of any earlier one. The first call starts the
// proxy command and opens the published ports, so the gate must then be closed.
// Calls must not overlap.
func (g *Gate) Attach(ctx context.Context, guest Guest) (err error) {
	if g.config.ProxyCommand.Value != "" && g.upstream.command == nil {
		if g.upstream.command, err = startProxyCommand(ctx, g.config.ProxyCommand, g.host(), g.commandAddress()); err != nil {
			return err
		}
	}
	guest.SetGate(g)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.guest = guest
	for _, r := range g.published {
		if err := g.listen(r); err != nil {
			return err
		}
	}
	return nil
}

// Close ends questions, published ports and the proxy command. Its error says
// that the log is incomplete. A second call is harmless.
func (g *Gate) Close() error {
	g.end()
	g.upstream.close()
	g.mu.Lock()
	desk := g.desk
	g.mu.Unlock()
	if desk != nil {
		desk.close()
	}
	return g.ledger.failure()
}

// Answer is the user's decision on a destination.
type Answer int

// The answers.
const (
	// Refuse holds for the rest of the run, so that retries do not ask again.
	Refuse Answer = iota
	// Once lets through the connections that are waiting for the answer.
	Once
	ThisRun
	Always
)

// maxQuestions bounds the questions that are open or were answered with Refuse.
const maxQuestions = 64

// question stays open when those who wait for it give up, since tools time out
// sooner than people answer, and then try again.
type question struct {
	answered chan struct{}
	allowed  bool
}

// proposal is the pattern to suggest for a destination: a web site as a whole,
// and otherwise the one port.
func proposal(to link.Destination) pattern {
	if apparentScope(to.Host) == public && (to.Port == 80 || to.Port == 443) {
		return pattern{host: to.Host}
	}
	return pattern{host: to.Host, port: to.Port}
}

// ask returns the rule that the user grants for a destination, if any.
func (g *Gate) ask(ctx context.Context, to link.Destination) (_ rule, ok bool) {
	r := answered(proposal(to), "your answer")
	if g.config.Ask == nil || r.reach < apparentScope(to.Host) {
		return r, false
	}
	g.mu.Lock()
	q := g.questions[r.String()]
	if q == nil && len(g.questions) < maxQuestions {
		q = &question{answered: make(chan struct{})}
		g.questions[r.String()] = q
		go g.put(q, to, r)
	}
	g.mu.Unlock()
	if q == nil {
		return r, false
	}
	select {
	case <-q.answered:
		return r, q.allowed
	case <-ctx.Done():
		return r, false
	}
}

func (g *Gate) put(q *question, to link.Destination, r rule) {
	defer close(q.answered)
	answer := g.config.Ask(g.alive, to, r.String())
	if answer == Refuse {
		return
	}
	q.allowed = true
	if answer != Once {
		_ = g.add(g.alive, r) // the one who asked uses the proxy, not a forwarded port
	}
	if answer == Always && g.config.Remember != nil {
		g.config.Remember(r.String())
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.questions, r.String())
}

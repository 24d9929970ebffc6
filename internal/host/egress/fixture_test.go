package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"iflow/internal/shared/link"
)

// world is a made-up network. No test resolves a name, and the only real
// connections are to the test's own servers on the loopback.
type world struct {
	// names gives the addresses of a name, with spaces between.
	names map[string]string
	// real lists the addresses that are really dialled.
	real []string
	root string

	mu             sync.Mutex
	looked, dialed []string
}

const (
	publicAddress = "203.0.113.7"
	ownAddress    = "198.51.100.9" // public, but of the host's own interface
)

func (w *world) machine() machine {
	return machine{
		root: w.root,
		lookup: func(_ context.Context, host string) (addrs []netip.Addr, err error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.looked = append(w.looked, host)
			if w.names[host] == "" {
				return nil, errors.New("no such host")
			}
			for field := range strings.FieldsSeq(w.names[host]) {
				addrs = append(addrs, netip.MustParseAddr(field))
			}
			return addrs, nil
		},
		dial: func(_ context.Context, address string) (net.Conn, error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			if w.dialed = append(w.dialed, address); slices.Contains(w.real, address) {
				return net.Dial("tcp", address)
			}
			conn, _ := net.Pipe()
			return conn, nil
		},
		addresses: func() ([]net.Addr, error) { return []net.Addr{&net.IPNet{IP: net.ParseIP(ownAddress)}}, nil },
	}
}

func (w *world) gate(t *testing.T, config Config) *Gate {
	t.Helper()
	if w.root == "" {
		w.root = t.TempDir()
	}
	g, err := newGate(config, w.machine())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { g.Close() })
	return g
}

func given(values ...string) (entries []Entry) {
	for _, value := range values {
		entries = append(entries, Entry{value, "flag"})
	}
	return entries
}

func destination(address string) link.Destination {
	i := strings.LastIndex(address, ":")
	port, _ := parsePort(address[i+1:])
	return link.Destination{Host: strings.Trim(address[:i], "[]"), Port: port}
}

// try returns "ok", the remedy of a refusal, or the error.
func try(g *Gate, address string) string {
	conn, err := g.Dial(context.Background(), link.Dial{Destination: destination(address)})
	if refusal, ok := errors.AsType[*link.Refusal](err); ok {
		return refusal.Remedy
	} else if err != nil {
		return err.Error()
	}
	conn.Close()
	return "ok"
}

// fakeGuest has one server, whatever the port.
type fakeGuest struct {
	server    string
	forwarded []link.Destination
}

func (*fakeGuest) SetGate(link.Gate) {}

func (f *fakeGuest) DialPort(context.Context, uint16) (net.Conn, error) {
	return net.Dial("tcp", f.server)
}

func (f *fakeGuest) Forward(_ context.Context, to link.Destination) error {
	f.forwarded = append(f.forwarded, to)
	return nil
}

func write(path, content string) string {
	must(0, os.MkdirAll(filepath.Dir(path), 0o700))
	return must(path, os.WriteFile(path, []byte(content), 0o600))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

package guest

import (
	"net/netip"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"iflow/hack/scratch"
	"iflow/internal/shared/link/relay"
)

func TestTheWatcherLooksOnlyAfterANudge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := &fakeGate{listening: make(chan uint16, 100)}
		n := &network{gate: gate, alive: t.Context()}
		n.own.Store(uint16(3128), true)
		nudges := make(chan struct{})
		var looks atomic.Int32
		go n.watch(nudges, func() []uint16 {
			if looks.Add(1) < 7 { // a server that is slow to start
				return []uint16{3128}
			}
			return []uint16{3128, 5173}
		})

		time.Sleep(time.Hour)
		if looks.Load() != 0 {
			t.Fatal("it looked without a nudge")
		}
		nudges <- struct{}{}
		time.Sleep(time.Minute)
		if len(gate.listening) != 1 || <-gate.listening != 5173 {
			t.Error("want one notice, of port 5173")
		}
		before := looks.Load()
		if time.Sleep(time.Hour); looks.Load() != before {
			t.Error("it went on looking")
		}
	})
}

func TestListeningPorts(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only on Linux has a sandbox a loopback of its own")
	}
	open, closed := netip.MustParseAddrPort(echoAtEnd(t)).Port(), scratch.Port(t)
	if ports := relay.ListeningPorts(); !slices.Contains(ports, open) || slices.Contains(ports, closed) {
		t.Errorf("%v should have %d and not %d", ports, open, closed)
	}
}

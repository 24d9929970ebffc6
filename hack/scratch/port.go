package scratch

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// Port returns a TCP port of the loopback on which nothing listens, and which nothing else is
// given while the test lasts. It is below those that the kernel hands out, and other tests, in
// any process, pass it over because its UDP twin is taken.
func Port(t testing.TB) uint16 {
	t.Helper()
	for range 100 {
		port := 20000 + rand.N[uint16](12000)
		address := fmt.Sprint("127.0.0.1:", port)
		twin, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		t.Cleanup(func() { twin.Close() })
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			return port
		}
	}
	t.Fatal("no port is free")
	return 0
}

package guest

import (
	"os"
	"strconv"
	"strings"
	"time"
)

// watch tells the host of each port that starts to listen. The kernel has no
// event for that, so it looks after each nudge, ever less often for about half
// a minute, and then costs nothing until the next.
func (n *network) watch(nudges <-chan struct{}, listening func() []uint16) {
	// A look takes milliseconds, since the kernel goes through every socket it has.
	const firstPause, lastPause = 500 * time.Millisecond, 15 * time.Second

	told := map[uint16]bool{}
	var pause time.Duration
	var again <-chan time.Time
	for {
		select {
		case <-n.alive.Done():
			return
		case <-nudges:
			if again == nil || pause > firstPause {
				pause, again = firstPause, time.After(firstPause)
			}
		case <-again:
			for _, port := range listening() {
				if _, own := n.own.Load(port); !own && !told[port] {
					told[port] = n.gate.Listening(n.alive, port) == nil
				}
			}
			if again, pause = nil, pause*3/2; pause <= lastPause {
				again = time.After(pause)
			}
		}
	}
}

// listeningPorts reads the kernel's tables, and finds none outside Linux.
func listeningPorts() (ports []uint16) {
	const stateListen = "0A"
	for _, path := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		table, _ := os.ReadFile(path)
		for row := range strings.Lines(string(table)) {
			if fields := strings.Fields(row); len(fields) > 3 && fields[3] == stateListen {
				_, digits, _ := strings.Cut(fields[1], ":")
				if port, err := strconv.ParseUint(digits, 16, 16); err == nil {
					ports = append(ports, uint16(port))
				}
			}
		}
	}
	return ports
}

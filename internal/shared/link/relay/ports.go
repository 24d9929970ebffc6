package relay

import (
	"os"
	"strconv"
	"strings"
)

// ListeningPorts reads the kernel's tables, and finds none outside Linux.
func ListeningPorts() (ports []uint16) {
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

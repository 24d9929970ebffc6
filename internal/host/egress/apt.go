package egress

import (
	"path/filepath"
	"slices"
	"strings"
)

// aptMirrors hands nothing on, since the sandbox's sources belong to its image.
func aptMirrors(h host, m *mirrors) {
	for _, path := range append(list(h.inRoot("etc/apt/sources.list.d")), h.inRoot("etc/apt/sources.list")) {
		if ext := filepath.Ext(path); ext != ".list" && ext != ".sources" {
			continue
		}
		for line := range strings.Lines(string(h.read(path))) {
			line, _, _ = strings.Cut(line, "#")
			if fields := strings.Fields(line); len(fields) > 0 && slices.Contains([]string{"deb", "deb-src", "URIs:"}, fields[0]) {
				for _, field := range fields {
					m.allow(Entry{field, path})
				}
			}
		}
	}
}

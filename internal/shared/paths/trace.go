package paths

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Way is how a path is resolved.
type Way struct {
	// Links are the symlinks that are met, in order, each in its real folder.
	Links []string
	// Real is where they lead. It need not exist.
	Real string
}

// Trace resolves a path as the kernel would.
func Trace(path string) Way { return Tracer{}.Trace(path) }

// Tracer is for many paths at one moment. It asks about each name once, and keeps the
// target, or nothing for what is no symlink.
type Tracer map[string]string

// Trace resolves a path as the kernel would.
func (t Tracer) Trace(path string) Way {
	const maxLinks = 40
	var way Way
	var rest []string
	begin := func(path string) {
		if volume := filepath.VolumeName(path); filepath.IsAbs(path) {
			way.Real, path = volume+string(filepath.Separator), path[len(volume):]
		}
		rest = append(strings.Split(filepath.ToSlash(path), "/"), rest...)
	}
	for begin(path); len(rest) > 0; {
		next := filepath.Join(way.Real, rest[0])
		rest = rest[1:]
		target, known := t[next]
		if !known {
			target, _ = os.Readlink(next)
			t[next] = target
		}
		if target != "" && len(way.Links) < maxLinks {
			way.Links = append(way.Links, next)
			begin(target)
		} else {
			way.Real = next
		}
	}
	return way
}

// Steps returns the links, and then where they lead.
func (w Way) Steps() []string { return append(slices.Clip(w.Links), w.Real) }

// Touches reports whether any step lies in one of some folders.
func (w Way) Touches(dirs []string) bool {
	return slices.ContainsFunc(w.Steps(), func(step string) bool { return WithinAny(step, dirs) })
}

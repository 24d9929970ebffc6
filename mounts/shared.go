package mounts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"iflow/internal/host/project"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
)

// idleOptions are the engines' options that have no effect here: labels are off
// for the container, and the others were hints for old versions of Docker Desktop.
var idleOptions = []string{"z", "Z", "cached", "delegated", "consistent"}

func isOption(word string) bool {
	return word == "ro" || word == "rw" || slices.Contains(idleOptions, word)
}

// share is one path that the user named.
type share struct {
	from, to string
	writable bool
	// item and origin are what was written, and where.
	item, origin string
}

func (s share) fail(cause, next string) error {
	return hint.Errorf("%s: %q: %s", s.origin, s.item, cause).Try("%s", next)
}

// parseShares reads a comma list of from[:to][:opts].
func parseShares(list, origin, goos string) ([]share, error) {
	var items []string
	for item := range strings.SplitSeq(list, ",") {
		switch item = strings.TrimSpace(item); {
		case item == "":
		case isOption(item) && len(items) > 0: // the rest of "ro,z"
			items[len(items)-1] += "," + item
		default:
			items = append(items, item)
		}
	}
	shares := make([]share, len(items))
	for i, item := range items {
		shares[i] = share{item: item, origin: origin}
		if err := shares[i].parse(goos); err != nil {
			return nil, err
		}
	}
	return shares, nil
}

func (s *share) parse(goos string) error {
	const form = "write from[:to][:ro|rw], as in ~/data:/data:rw"
	fields := strings.Split(s.item, ":")
	if goos == "windows" && hasDrive(s.item) {
		fields = append([]string{fields[0] + ":" + fields[1]}, fields[2:]...)
	}
	if len(fields) == 2 && isOption(strings.Split(fields[1], ",")[0]) {
		fields = []string{fields[0], "", fields[1]}
	}
	if len(fields) > 3 {
		return s.fail("it has too many colons", form)
	}
	fields = append(fields, "", "")
	s.from, s.to = fields[0], fields[1]
	options := strings.Split(fields[2], ",")
	s.writable = slices.Contains(options, "rw")

	switch {
	case slices.ContainsFunc(options, func(o string) bool { return o != "" && !isOption(o) }):
		return s.fail(fmt.Sprintf("the option %q is unknown", fields[2]), form)
	case s.writable && slices.Contains(options, "ro"):
		return s.fail("it is both ro and rw", form)
	case s.to != "" && !path.IsAbs(s.to) && !strings.HasPrefix(s.to, "~/"):
		return s.fail(fmt.Sprintf("%q is neither an absolute path nor ro or rw", s.to), form)
	}
	return nil
}

// WritableShares returns the host's paths that a value of SANDBOX_MOUNTS lets a sandbox write to.
func WritableShares(list, home string) (sources []string) {
	shares, _ := parseShares(list, "", runtime.GOOS) // then no sandbox starts
	for _, s := range shares {
		if s.writable {
			sources = append(sources, filepath.Clean(paths.ExpandHome(s.from, home)))
		}
	}
	return sources
}

// share mounts all that the user named.
func (p *planner) share() error {
	shares, err := parseShares(p.Shared, "SANDBOX_MOUNTS", runtime.GOOS)
	if err != nil {
		return err
	}
	for _, grant := range slices.Backward(p.Granted) { // of two for one place, the first counts
		more, err := parseShares(grant.Value, grant.Source, runtime.GOOS)
		if err != nil {
			return err
		}
		shares = append(shares, more...)
	}
	for _, allowed := range p.Allowed {
		shares = append(shares, share{from: allowed, item: allowed, origin: "tools.sandboxAllowedPaths"})
	}
	for _, dir := range p.Addons {
		shares = append(shares, share{from: dir, item: dir, origin: "hooks, extensions and skills"})
	}
	for _, s := range shares {
		if s.writable {
			p.writable = append(p.writable, paths.Real(paths.ExpandHome(s.from, p.Home)))
		}
	}
	for _, s := range shares {
		mount, err := p.resolve(s)
		if err != nil && s.origin == project.Remembered { // it may have gone since
			cause, _ := hint.Split(err)
			p.warn("%s\nhint: see iflow sandbox forget --help", cause)
			continue
		} else if err != nil {
			return err
		}
		switch i := slices.IndexFunc(p.bases, func(m Mount) bool { return m.Destination == mount.Destination }); {
		case i < 0:
			p.bases = append(p.bases, mount)
		case p.bases[i].Source != mount.Source:
			return s.fail(p.bases[i].Source+" is mounted there already", "choose another destination")
		}
	}
	return nil
}

func (p *planner) resolve(s share) (Mount, error) {
	from := filepath.Clean(paths.ExpandHome(s.from, p.Home))
	if !filepath.IsAbs(from) {
		return Mount{}, s.fail("the source is not an absolute path", "begin it with / or ~/")
	}
	info, err := os.Stat(from)
	if err != nil {
		return Mount{}, s.fail(fmt.Sprintf("%s: %v", from, errors.Unwrap(err)), "create it, or correct the path")
	}
	source := paths.Real(from)
	for above := from; above != filepath.Dir(above); above = filepath.Dir(above) {
		// A sandbox could have put that symlink there.
		if paths.WithinAny(paths.Real(filepath.Dir(above)), p.folders) && !paths.WithinAny(source, p.folders) {
			return Mount{}, s.fail("a symlink leads outside the workspace, to "+source, "name "+source+" itself if you mean to share it")
		}
		for _, dir := range p.writable {
			if s.origin != "SANDBOX_MOUNTS" && paths.Within(paths.Real(filepath.Dir(above)), dir) && !paths.Within(source, dir) {
				return Mount{}, s.fail("a symlink leads outside "+dir+", which the sandbox can write to", "name "+source+" itself if you mean to share it")
			}
		}
	}

	to := Inside(from)
	if rest, ok := strings.CutPrefix(s.to, "~/"); ok {
		to = path.Join(Home, rest)
	} else if s.to != "" {
		to = path.Clean(s.to)
	}
	if to == "/" {
		return Mount{}, s.fail("nothing can be mounted over the sandbox's root", "give it a destination, as in /:/host")
	}

	if socket := findSocket(source, info.Mode(), socketDepth); socket != "" {
		p.warn("%s shares the socket %s: the sandbox can do whatever its server allows, and an engine's allows everything", s.origin, socket)
	}
	if paths.Within(spelledAs(p.Home, source), source) {
		p.warn("%s shares the whole home folder; only the usual credential folders in it are hidden", s.origin)
	}
	return Bind(Shared, source, to, s.writable, s.origin), nil
}

// socketDepth is how far below a shared folder sockets are looked for. Such a
// folder can be huge, and servers keep theirs near the top.
const socketDepth = 2

func findSocket(path string, mode fs.FileMode, depth int) string {
	if mode.Type() == fs.ModeSocket {
		return path
	}
	if mode.IsDir() && depth > 0 {
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			if socket := findSocket(filepath.Join(path, entry.Name()), entry.Type(), depth-1); socket != "" {
				return socket
			}
		}
	}
	return ""
}

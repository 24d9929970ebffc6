package egress

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"gopkg.in/ini.v1"

	"iflow/internal/shared/link"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/untrusted"
)

// host reads the user's own configuration, and never the project's.
type host struct {
	env        []string
	home, root string
	writable   []string
}

// handover is configuration for the tools in the sandbox.
type handover struct {
	env   []string
	files []link.File
}

// over returns a setup in which the handover prevails.
func (h handover) over(setup link.Setup) link.Setup {
	setup.Env, setup.Files = slices.Concat(setup.Env, h.env), slices.Concat(setup.Files, h.files)
	return setup
}

func (g *Gate) host() host {
	return host{g.config.Env, g.config.Home, g.machine.root, g.config.Writable}
}

// first returns the first of the variables that is not empty.
func (h host) first(names ...string) Entry {
	for _, name := range names {
		for _, entry := range slices.Backward(h.env) {
			key, value, _ := strings.Cut(entry, "=")
			if value != "" && (key == name || runtime.GOOS == "windows" && strings.EqualFold(key, name)) {
				return Entry{value, name}
			}
		}
	}
	return Entry{}
}

func (h host) trusts(path string) bool {
	return filepath.IsAbs(path) && !paths.Touches(path, h.writable)
}

// read returns nothing for a file that is absent, or that the sandbox can write.
func (h host) read(path string) []byte {
	if !h.trusts(path) {
		return nil
	}
	data, _ := os.ReadFile(path)
	return data
}

// safeDir is a folder to run the user's programs in, where they find nothing that the sandbox wrote.
func (h host) safeDir() string {
	if h.trusts(h.home) {
		return h.home
	}
	return string(filepath.Separator)
}

// inHome and inRoot take slash-separated names.
func (h host) inHome(name string) string { return filepath.Join(h.home, name) }
func (h host) inRoot(name string) string { return filepath.Join(h.root, name) }

// inConfig returns a name's places in the user's configuration folders, from
// the weakest.
func (h host) inConfig(name string) []string {
	return []string{
		filepath.Join(h.home, ".config", name),
		filepath.Join(h.home, "Library", "Application Support", name),
		filepath.Join(h.first("APPDATA").Value, name),
		filepath.Join(h.first("XDG_CONFIG_HOME").Value, name),
	}
}

// list returns the paths of what a folder holds.
func list(dir string) (found []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		found = append(found, filepath.Join(dir, entry.Name()))
	}
	return found
}

// settings reads the given sections of INI files. Later ones prevail. A file that
// cannot be parsed counts as absent, here and for every preset: its own tool complains of it.
func (h host) settings(files []string, sections ...string) map[string]Entry {
	options := ini.LoadOptions{
		KeyValueDelimiters: "=", SkipUnrecognizableLines: true, SpaceBeforeInlineComment: true,
		// Only in pip's files, which have sections, does an indented line go on with the one before.
		AllowPythonMultilineValues: !slices.Contains(sections, ini.DefaultSection),
	}
	found := map[string]Entry{}
	for _, path := range files {
		file, err := ini.LoadSources(options, []byte(untrusted.Text(h.read(path))))
		if err != nil {
			continue
		}
		for _, section := range sections {
			for _, key := range file.Section(section).Keys() {
				found[key.Name()] = Entry{key.Value(), path}
			}
		}
	}
	return found
}

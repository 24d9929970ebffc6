package extension

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"iflow/internal/shared/hint"
	"iflow/internal/shared/lazy"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/untrusted"
)

// Kind says how an extension is obtained.
type Kind string

// The kinds. An extension that was put in place by hand has none.
const (
	Folder Kind = "folder" // which is copied
	Link   Kind = "link"   // a folder that is used where it lies
	Git    Kind = "git"
)

// Source is where an extension comes from.
type Source struct {
	Kind Kind `json:"kind"`
	// Location is an absolute path or a git address.
	Location string `json:"location"`
	// Ref is a branch, tag or commit, or empty for the repository's default.
	Ref string `json:"ref,omitempty"`
}

var gitAddress = lazy.Regexp(`^((https?|ssh|git|file)://|\w[\w.-]*@\w[\w.-]*:)`)

// ParseSource reads a git address, or a folder as it is seen from dir.
func ParseSource(text, ref, dir string) (Source, error) {
	path := paths.Real(paths.From(dir, text))
	switch {
	case strings.HasPrefix(ref, "-") || strings.ContainsAny(ref, ":*"):
		return Source{}, fmt.Errorf("%q is not a branch, tag or commit", ref)
	case gitAddress().MatchString(text):
		return Source{Git, text, ref}, nil
	case !isDir(path):
		return Source{}, hint.Errorf("%s: neither a folder nor a git address", text).Try("write a path, or an address that begins with https:// or git@")
	case ref != "":
		return Source{}, hint.Errorf("--ref is for a git address").Try("write file://%s", path)
	}
	return Source{Kind: Folder, Location: path}, nil
}

// Public returns the location without any credentials.
func (s Source) Public() string {
	if u, err := url.Parse(s.Location); err == nil && strings.HasPrefix(u.Scheme, "http") {
		u.User = nil
		return u.String()
	}
	return s.Location
}

func (s Source) String() string {
	switch {
	case s.Kind == Link:
		return "linked to " + s.Location
	case s.Ref != "":
		return "from " + s.Public() + " at " + s.Ref
	}
	return "from " + s.Public()
}

// PeerRecord is the file in an extension's folder in which Gemini CLI notes its source.
const PeerRecord = ".gemini-extension-install.json"

func (s Store) peerRoot() string { return filepath.Join(s.Home, ".gemini", "extensions") }

// foreignEntries lists what Gemini CLI has installed or linked.
func (s Store) foreignEntries() (entries []Entry) {
	for _, name := range visible(s.peerRoot()) {
		dir := paths.Real(filepath.Join(s.peerRoot(), name))
		if !isDir(dir) {
			continue
		}
		noted, err := readPeer[struct{ Source, Type, Ref string }](filepath.Join(dir, PeerRecord))
		e := Entry{Dir: dir, Foreign: true, Source: Source{Kind: Folder, Location: cmp.Or(noted.Source, dir), Ref: noted.Ref}, Err: err}
		switch noted.Type {
		case "link":
			e.Dir, e.Source.Kind = paths.Real(paths.From(dir, noted.Source)), Link
		case "git", "github-release":
			e.Source.Kind = Git
		}
		entries = append(entries, e)
	}
	return entries
}

// enabledByPeer follows Gemini CLI's rules: folders, with a ! before those where
// the extension is off and a * after those that reach down. The last that fits holds.
func (s Store) enabledByPeer(name, dir string) (bool, error) {
	choices, err := readPeer[map[string]struct{ Overrides []string }](filepath.Join(s.peerRoot(), "extension-enablement.json"))
	enabled, here := true, slashed(dir)
	for _, rule := range choices[name].Overrides {
		rule, off := strings.CutPrefix(rule, "!")
		rule, below := strings.CutSuffix(rule, "*")
		if folder := slashed(rule); here == folder || below && strings.HasPrefix(here, folder) {
			enabled = !off
		}
	}
	return enabled, err
}

func slashed(dir string) string {
	return strings.TrimSuffix("/"+strings.Trim(filepath.ToSlash(dir), "/"), "/") + "/"
}

// readPeer reads one of Gemini CLI's records, which may be absent.
func readPeer[T any](path string) (record T, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return record, nil
	}
	if err == nil {
		err = json.Unmarshal([]byte(untrusted.Text(data)), &record)
	}
	if err != nil {
		return record, hint.Errorf("%s: %w", path, err).Try("correct or delete it")
	}
	return record, nil
}

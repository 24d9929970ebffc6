package extension

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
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

var gitAddress = regexp.MustCompile(`^((https?|ssh|git|file)://|\w[\w.-]*@\w[\w.-]*:)`)

// ParseSource reads a git address, or a folder as it is seen from dir.
func ParseSource(text, ref, dir string) (Source, error) {
	path := paths.Real(paths.From(dir, text))
	switch {
	case strings.HasPrefix(ref, "-") || strings.ContainsAny(ref, ":*"):
		return Source{}, fmt.Errorf("%q is not a branch, tag or commit", ref)
	case gitAddress.MatchString(text):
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

package project

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"iflow/internal/host/project/state"
	"iflow/internal/shared/paths"
)

const grantsVersion = 1

// GrantKind is a way of letting a sandbox have more. The values are stored, and are the
// verbs of /sandbox.
type GrantKind string

// The kinds. Each takes what its flag does, except RevealFile, which is one file by its
// slash-separated path from the project.
const (
	Mount      GrantKind = "mount"
	Reveal     GrantKind = "reveal"
	RevealFile GrantKind = "reveal-file"
	Forward    GrantKind = "forward"
	Publish    GrantKind = "publish"
	Env        GrantKind = "env"
	Login      GrantKind = "login"
)

// Grant is something that the user lets a sandbox have.
type Grant struct {
	Kind  GrantKind `json:"kind"`
	Value string    `json:"value"`
	// Source is the flag, the setting or the answer.
	Source string `json:"-"`
}

// Remembered is the [Grant.Source] of those that are stored.
const Remembered = "remembered for this project"

// Name is the value, without that of a variable.
func (g Grant) Name() string {
	if name, _, _ := strings.Cut(g.Value, "="); g.Kind == Env {
		return name
	}
	return g.Value
}

// Same reports whether two grants are about one thing.
func (g Grant) Same(other Grant) bool { return g.Kind == other.Kind && g.Name() == other.Name() }

func (p Project) grantsFile() string { return p.Record("grants.json") }

// Grants returns those that are remembered.
func (p Project) Grants() ([]Grant, error) {
	grants, err := state.Load[[]Grant](p.grantsFile(), grantsVersion)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for i := range grants {
		grants[i].Source = Remembered
	}
	return grants, err
}

// Remember adds to them. Calls must not overlap.
func (p Project) Remember(more ...Grant) error {
	grants, err := p.Grants()
	if err != nil {
		return err
	}
	for _, grant := range more {
		grants = append(slices.DeleteFunc(grants, grant.Same), grant)
	}
	return errors.Join(p.Claim(), state.Save(p.grantsFile(), grantsVersion, grants))
}

// Forget removes the grants and the hosts that have some names, or with none, all of
// them. It returns the names that it has found.
func (p Project) Forget(names ...string) (forgotten []string, err error) {
	grants, grantsErr := p.Grants()
	hosts, hostsErr := p.Hosts()
	if err := errors.Join(grantsErr, hostsErr); err != nil {
		return nil, err
	}
	forgets := func(name string) bool {
		// A mount is stored by its whole path.
		i := slices.IndexFunc(names, func(given string) bool { return given == name || paths.From(p.Dir, given) == name })
		if i >= 0 {
			name = names[i]
		} else if len(names) > 0 {
			return false
		}
		forgotten = append(forgotten, name)
		return true
	}
	grants, hosts = slices.DeleteFunc(grants, func(g Grant) bool { return forgets(g.Name()) }), slices.DeleteFunc(hosts, forgets)
	if forgotten == nil {
		return nil, nil
	}
	return forgotten, errors.Join(state.Save(p.grantsFile(), grantsVersion, grants), state.Save(p.HostsFile(), hostsVersion, hosts))
}

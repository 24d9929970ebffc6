package project

import (
	"os"
	"path/filepath"

	"iflow/internal/host/disk"
	"iflow/internal/host/project/state"
)

const identityVersion = 1

// claim says which folder the records under a key belong to.
type claim struct {
	Folder string `json:"folder"`
	// State is the identity of ~/.iflow. If that has changed too, both were copied
	// to where they are, as onto a new machine, and the claim is void.
	State string `json:"state"`
}

// Find returns the project in a folder. Its records are filed under the path at
// which it was first seen, so a folder that has been moved finds them. A new folder
// at that path gets records of its own. Find writes nothing.
func Find(dir string, home state.Dir) Project {
	p := Project{Dir: dir, State: home, key: dir, identity: disk.Identity(dir)}
	if p.identity == "" {
		return p
	}
	if key, err := state.Load[string](p.keyFile(), identityVersion); err == nil {
		p.key, p.claimed = key, true
		return p
	}
	owner, err := state.Load[claim](p.Record("identity.json"), identityVersion)
	if err == nil && owner.Folder != p.identity && owner.State == disk.Identity(string(home)) {
		p.key = dir + "\n" + p.identity
	}
	return p
}

func (p Project) keyFile() string {
	return filepath.Join(string(p.State), "projects", p.identity+".json")
}

// Claim binds the project's records to its folder, wherever that goes.
func (p Project) Claim() error {
	if p.identity == "" || p.claimed {
		return nil
	}
	if err := os.MkdirAll(string(p.State), 0o700); err != nil {
		return err
	}
	if err := state.Save(p.Record("identity.json"), identityVersion, claim{p.identity, disk.Identity(string(p.State))}); err != nil {
		return err
	}
	return state.Save(p.keyFile(), identityVersion, p.key)
}

// Package project is a folder of the user's, and what iflow keeps for it whichever
// copy is worked on: conversations, logs and remembered answers. Its subpackages
// have the folder's trust and the stored formats.
package project

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2/maybe"

	"iflow/internal/host/disk"
	"iflow/internal/host/project/state"
	"iflow/internal/host/project/transcript"
)

const (
	hostsVersion   = 1
	promptsVersion = 1
	// maxHistory is how many prompts, and how many shell commands, are remembered.
	maxHistory = 500
)

// Project is where its records are.
type Project struct {
	// Dir is the user's folder, without symlinks.
	Dir   string
	State state.Dir

	// key is what its records are filed under, and identity is that of Dir.
	key, identity string
	claimed       bool
}

// History is the repository of its checkpoints.
func (p Project) History() string { return p.State.History(p.key) }

// Copies holds its private copies.
func (p Project) Copies() string { return p.State.Copies(p.key) }

// Stages holds its stages, and the changes that were held back from them.
func (p Project) Stages() string { return p.State.Stages(p.key) }

// Record returns the path of one of its records.
func (p Project) Record(name string) string { return filepath.Join(p.State.Project(p.key), name) }

// Conversations returns the saved ones.
func (p Project) Conversations() transcript.Dir { return transcript.Dir(p.Record("chats")) }

// HostsFile holds the hosts that were answered with "always". They are not settings,
// in which a name may also lead to a private address.
func (p Project) HostsFile() string { return p.Record("allowed-hosts.json") }

// Hosts returns the patterns in [Project.HostsFile].
func (p Project) Hosts() ([]string, error) {
	patterns, err := state.Load[[]string](p.HostsFile(), hostsVersion)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return patterns, err
}

// AddHost adds one. Calls must not overlap.
func (p Project) AddHost(pattern string) error {
	patterns, err := p.Hosts()
	if err != nil {
		return err
	}
	return state.Save(p.HostsFile(), hostsVersion, append(patterns, pattern))
}

// Prompts returns what the user has typed, if anything.
func (p Project) Prompts() []string {
	lines, _ := state.Load[[]string](p.Record("prompt_history.json"), promptsVersion)
	return lines
}

// ShellCommands returns those that they have typed after "!". The file is a shell's: a command to a line.
func (p Project) ShellCommands() []string {
	text, _ := os.ReadFile(p.Record("shell_history")) // then there are none
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

// AddTyped adds a line to the one or the other.
func (p Project) AddTyped(line string) error {
	latest := func(lines []string, line string) []string {
		return append(lines[max(0, len(lines)+1-maxHistory):], line)
	}
	command, isShell := strings.CutPrefix(line, "!")
	if !isShell {
		return state.Save(p.Record("prompt_history.json"), promptsVersion, latest(p.Prompts(), line))
	}
	if err := os.MkdirAll(p.Record(""), 0o700); err != nil {
		return err
	}
	return maybe.WriteFile(p.Record("shell_history"), []byte(strings.Join(latest(p.ShellCommands(), command), "\n")+"\n"), 0o600)
}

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

package link

import (
	"iflow/agent/memory"
	"iflow/internal/shared/chat"
)

// Version changes with every change to the messages. Host and guest are
// normally one build, but a guest for another system is built separately.
const Version = 8

// toHost is a request from the guest. Besides Loop, exactly one field is set.
type toHost struct {
	// Loop says whose an agent's request is.
	Loop loop `json:"loop,omitempty"`

	Complete *chat.Turn     `json:"complete,omitempty"`
	Approve  *chat.Action   `json:"approve,omitempty"`
	Invoke   *string        `json:"invoke,omitempty"`
	Report   *chat.Result   `json:"report,omitempty"`
	Show     *chat.Progress `json:"show,omitempty"`

	Dial      *Dial   `json:"dial,omitempty"`
	Listening *uint16 `json:"listening,omitempty"`
}

// toGuest is a request from the host. Exactly one field is set.
type toGuest struct {
	Start  *start  `json:"start,omitempty"`
	Prompt *string `json:"prompt,omitempty"`
	// Delegate starts a sub-agent's loop.
	Delegate *loop `json:"delegate,omitempty"`
	// Pipe makes the stream a plain connection, for a later Exec to name.
	Pipe *none `json:"pipe,omitempty"`
	Exec *exec `json:"exec,omitempty"`

	Recall *memory.Query `json:"recall,omitempty"`
	Alone  *none         `json:"alone,omitempty"`

	DialPort *uint16      `json:"dialPort,omitempty"`
	Forward  *Destination `json:"forward,omitempty"`

	Mirror *string `json:"mirror,omitempty"`
	Pulse  *none   `json:"pulse,omitempty"`
}

// loop numbers the sub-agents' loops of one link. That of a prompt is 0.
type loop uint64

type start struct {
	Version int   `json:"version"`
	Setup   Setup `json:"setup"`
}

type exec struct {
	Command Command `json:"command"`
	// Stdio and Stderr are the ids of two Pipe streams.
	Stdio  uint32 `json:"stdio"`
	Stderr uint32 `json:"stderr"`
}

// Setup is the first thing that the guest is told.
type Setup struct {
	Setting chat.Setting `json:"setting"`
	// Env is added to the guest's own environment for all that it runs. It
	// comes this way so that it shows in no argument list or container metadata.
	Env []string `json:"env,omitempty"`
	// Path is appended to PATH, which may be an image's, and PathFirst goes before that.
	Path      []string `json:"path,omitempty"`
	PathFirst []string `json:"pathFirst,omitempty"`
	// Files are written into the sandbox's home folder.
	Files []File `json:"files,omitempty"`
	// Umask, if set, replaces the one that an engine has given the guest.
	Umask *int `json:"umask,omitempty"`
	// NoNewPrivileges has the guest give up gaining any, where the engine cannot do that for it.
	NoNewPrivileges bool `json:"noNewPrivileges,omitempty"`
	// Network, if set, has the guest offer proxies and forward ports.
	Network *Network `json:"network,omitempty"`
}

// File is a file that the host supplies.
type File struct {
	// Name is a slash-separated path under HOME.
	Name       string `json:"name"`
	Content    []byte `json:"content"`
	Executable bool   `json:"executable,omitempty"`
	// Variables are set to the file's full path.
	Variables []string `json:"variables,omitempty"`
}

// Command is a program to run in the sandbox, with no model involved.
type Command struct {
	Argv []string `json:"argv"`
	// Dir, if set, is where it runs, and Env is added to its environment alone.
	Dir string   `json:"dir,omitempty"`
	Env []string `json:"env,omitempty"`
	// Terminal, if set, puts stdin and stdout on a pseudo-terminal of this size.
	Terminal *Size `json:"terminal,omitempty"`
	// TerminalStderr puts stderr on it as well.
	TerminalStderr bool `json:"terminalStderr,omitempty"`
}

// Size is the size of a terminal.
type Size struct {
	Rows uint16 `json:"rows"`
	Cols uint16 `json:"cols"`
}

// Control is something that happens to a running [Command].
type Control struct {
	// Signal is a name such as "SIGINT", since numbers differ between systems.
	Signal string `json:"signal,omitempty"`
	Resize *Size  `json:"resize,omitempty"`
}

package workspace

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	"iflow/internal/host/config"
	"iflow/internal/host/project/trust"
	"iflow/internal/host/remote"
	"iflow/internal/shared/paths"
)

// Kind is how a sandbox's changes reach the user's folders.
type Kind string

// The kinds.
const (
	// Direct is at once, with an audit afterwards.
	Direct Kind = "direct"
	// Staged is after each call, once they have been vetted.
	Staged Kind = "staged"
	// Copy is when the user applies them.
	Copy Kind = "copy"
	// ThrowAway is never.
	ThrowAway Kind = "throw-away"
)

const seatbelt = "sandbox-exec"

// Choose returns the kind for a task that may change things, and the reason.
func Choose(cfg *config.Config) (kind Kind, why string) {
	switch named := cfg.Sandbox.Workspace; {
	case named != config.AutoWorkspace:
		return Kind(named), "it was named"
	case cfg.Sandbox.Choice.Off:
		return Direct, "the sandbox is off"
	case isFar(cfg):
		return Staged, "the sandbox is on another machine"
	case cfg.Trust.Level != trust.Trusted:
		return Staged, "the folder is not trusted"
	case hasMounts(cfg.Sandbox.Choice.Provider) && foldsCase(cfg.Dir):
		return Staged, "the file system ignores case"
	}
	return Direct, "the folder is trusted"
}

func isFar(cfg *config.Config) bool {
	return !cfg.Sandbox.Choice.Off && remote.Is(cfg.Sandbox.Choice.Provider)
}

// hasMounts reports whether a provider hides files by mounts, which another spelling gets past.
func hasMounts(provider string) bool {
	if provider == "" && runtime.GOOS == "darwin" {
		return slices.ContainsFunc([]string{"docker", "podman"}, func(engine string) bool {
			_, err := exec.LookPath(engine)
			return err == nil
		})
	}
	return provider != seatbelt
}

func foldsCase(dir string) bool {
	folder, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer folder.Close()
	some, _ := folder.Readdirnames(4) // an empty folder has no secrets
	return slices.ContainsFunc(some, func(name string) bool { return paths.FoldsCase(filepath.Join(dir, name)) })
}

// moves reports whether the sandbox may be one that cannot show a stage at the project's path.
func moves(choice config.SandboxChoice) bool {
	return choice.Off || choice.Provider == seatbelt || choice.Provider == "" && runtime.GOOS == "darwin"
}

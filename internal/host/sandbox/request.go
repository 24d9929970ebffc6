package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"iflow/images"
	"iflow/internal/host/project/trust"
	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/hint"
	"iflow/mounts"
	"iflow/runner"
)

// trustHint lifts what an untrusted folder is denied.
const trustHint = "run \"iflow trust add\" there, or set GEMINI_CLI_TRUST_WORKSPACE=true"

// runnerOptions looks at the workspace, and puts the settings in the runner's terms.
func (b *Box) runnerOptions(ctx context.Context) (runner.Options, error) {
	cfg, variables := b.Config, b.Config.SandboxVariables
	options := b.engineOptions()
	options.Flags, options.User, options.Volumes = variables.Flags, variables.SetUIDGID, cfg.Sandbox.Volumes
	if cfg.Sandbox.Choice.Off {
		options.Provider = runner.Off
		return options, nil
	}
	options.Ports = b.gate.Ports()

	if cfg.Redact(variables.Flags) != variables.Flags {
		b.warn("SANDBOX_FLAGS holds a model key, which the engine will store and may pass into the sandbox")
	}

	var looking errgroup.Group
	looking.Go(func() error {
		b.userGit = gitdir.UserConfig(ctx, b.folders)
		return nil
	})
	surveys := make([]*survey.Folder, len(b.folders))
	for i, folder := range b.folders {
		looking.Go(func() (err error) {
			surveys[i], err = survey.Join(folder)
			return err
		})
	}
	if err := looking.Wait(); err != nil {
		return options, err
	}
	options.Mounts = mounts.Request{
		Folders: surveys, ReadOnly: b.ReadOnly, Home: cfg.UserHome, UserGit: b.userGit,
		Shared: variables.Mounts, Allowed: cfg.Sandbox.AllowedPaths, Addons: cfg.AddonFolders(),
		Hidden: cfg.Sandbox.HiddenPaths, Revealed: b.Flags.Reveal, Keys: cfg.KeyFiles, Private: b.userDirs(),
	}
	if !b.trusted() {
		options.Mounts.ReadOnlyGit = "the folder is not trusted; " + trustHint
	}
	return options, b.chooseDockerfile(&options.Image)
}

// engineOptions is as much as it takes to find a provider.
func (b *Box) engineOptions() runner.Options {
	cfg, variables := b.Config, b.Config.SandboxVariables
	options := runner.Options{
		Provider: cfg.Sandbox.Choice.Provider,
		Mounts:   mounts.Request{Home: cfg.UserHome},
		Image:    images.Request{Name: cfg.Sandbox.Image, Build: variables.Build, Flags: variables.BuildFlags, Project: cfg.Dir},
		Profile:  cmp.Or(strings.TrimSpace(variables.SeatbeltProfile), cfg.Sandbox.Choice.Profile),
		State:    string(cfg.State), Env: cfg.HostEnv(), Progress: b.Progress, Warn: b.warn,
	}
	for _, folder := range b.folders {
		options.Mounts.Folders = append(options.Mounts.Folders, &survey.Folder{Path: folder})
	}
	options.ProfileDirs = b.userDirs()
	if b.trusted() {
		options.ProfileDirs = append(options.ProfileDirs, b.projectDirs()...)
	}
	return options
}

func (b *Box) trusted() bool { return b.Config.Trust.Level == trust.Trusted }

func (b *Box) userDirs() []string {
	return []string{string(b.Config.State), filepath.Join(b.Config.Home, ".gemini")}
}

func (b *Box) projectDirs() []string {
	return []string{filepath.Join(b.Config.Dir, ".iflow"), filepath.Join(b.Config.Dir, ".gemini")}
}

// firstIn returns the path of name in the first folder that has it.
func firstIn(dirs []string, name string) string {
	for _, dir := range dirs {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return filepath.Join(dir, name)
		}
	}
	return ""
}

// mayUse reports whether a project's file may shape its sandbox, and warns if not.
func (b *Box) mayUse(file string) bool {
	may := b.trusted() || b.Config.SandboxVariables.Build
	if !may {
		b.warn(fmt.Sprintf("%s is not used, since the folder is %v\nhint: set BUILD_SANDBOX=1, or %s", file, b.Config.Trust.Level, trustHint))
	}
	return may
}

// chooseDockerfile takes the project's if it may, and otherwise the user's.
func (b *Box) chooseDockerfile(image *images.Request) error {
	const name = "sandbox.Dockerfile"
	verdict := b.Config.Trust
	if image.Build && verdict.Level == trust.Distrusted {
		return hint.Errorf("BUILD_SANDBOX: %s marks this folder as not to be trusted, and a build runs its commands with a network", verdict.Origin).
			Try("%s", trustHint)
	}
	image.Dockerfile = firstIn(b.projectDirs(), name)
	if image.Dockerfile != "" && !b.mayUse(image.Dockerfile) {
		image.Dockerfile = ""
	}
	image.Dockerfile = cmp.Or(image.Dockerfile, firstIn(b.userDirs(), name))
	return nil
}

package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"iflow/images"
	"iflow/internal/host/project/trust"
	"iflow/internal/host/workspace"
	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/hint"
	"iflow/mounts"
	"iflow/runner"
)

// runnerOptions looks at the workspace, and puts the settings in the runner's terms.
func (b *Sandbox) runnerOptions(ctx context.Context) (runner.Options, error) {
	cfg, variables := b.Config, b.Config.SandboxVariables
	options := b.engineOptions()
	options.Flags, options.User, options.Volumes = variables.Flags, variables.SetUIDGID, cfg.Sandbox.Volumes
	if cfg.Sandbox.Choice.Off {
		options.Provider, options.Mounts.Stage = runner.Off, b.Workspace.Place()
		return options, nil
	}
	options.Ports = b.gate.Ports()

	if cfg.Redact(variables.Flags) != variables.Flags {
		b.Notices.Warn("SANDBOX_FLAGS holds a model key, which the engine will store and may pass into the sandbox")
	}

	var err error
	if options.Mounts, err = b.Workspace.Mounts(ctx, cfg); err != nil {
		return options, err
	}
	b.planGit(&options.Mounts)
	if b.Workspace.Far {
		b.keepToWorkspace(&options.Mounts)
	} else {
		b.planCaches(&options)
	}
	return options, b.chooseDockerfile(&options.Image)
}

// engineOptions is as much as it takes to find a provider.
func (b *Sandbox) engineOptions() runner.Options {
	cfg, variables := b.Config, b.Config.SandboxVariables
	options := runner.Options{
		Provider: cfg.Sandbox.Choice.Provider,
		Mounts:   mounts.Request{Home: cfg.UserHome},
		Cluster:  b.cluster(),
		Image:    images.Request{Name: cfg.Sandbox.Image, Build: variables.Build, Flags: variables.BuildFlags, Project: b.projectDir()},
		Profile:  cmp.Or(strings.TrimSpace(variables.SeatbeltProfile), cfg.Sandbox.Choice.Profile),
		State:    string(cfg.State), Env: cfg.HostEnv(), Progress: b.Progress, Warn: b.Notices.Warn,
	}
	for _, folder := range b.Workspace.Folders {
		options.Mounts.Folders = append(options.Mounts.Folders, &survey.Folder{Path: folder})
	}
	options.ProfileDirs = b.Config.UserDirs()
	if b.trusted() {
		options.ProfileDirs = append(options.ProfileDirs, b.projectDirs()...)
	}
	return options
}

func (b *Sandbox) trusted() bool { return b.Config.Trust.Level == trust.Trusted }

// projectDir is never a stage, in which the sandbox can change what the host would obey.
func (b *Sandbox) projectDir() string { return b.Workspace.Config.Dir }

func (b *Sandbox) projectDirs() []string {
	return []string{filepath.Join(b.projectDir(), ".iflow"), filepath.Join(b.projectDir(), ".gemini")}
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
func (b *Sandbox) mayUse(file string) bool {
	may := b.trusted() || b.Config.SandboxVariables.Build
	if !may {
		b.Notices.Warn(fmt.Sprintf("%s is not used, since the folder is %v\nhint: set BUILD_SANDBOX=1, or %s", file, b.Config.Trust.Level, workspace.TrustHint))
	}
	return may
}

// chooseDockerfile takes the project's if it may, and otherwise the user's.
func (b *Sandbox) chooseDockerfile(image *images.Request) error {
	const name = "sandbox.Dockerfile"
	verdict := b.Config.Trust
	if b.NoDownload {
		image.Refusal = ErrNoImage
	}
	if image.Build && verdict.Level == trust.Distrusted {
		return hint.Errorf("BUILD_SANDBOX: %s marks this folder as not to be trusted, and a build runs its commands with a network", verdict.Origin).
			Try("%s", workspace.TrustHint)
	}
	image.Dockerfile = firstIn(b.projectDirs(), name)
	if root := b.rootFile(name); image.Dockerfile == "" && root != "" {
		image.Dockerfile, image.Project = root, b.Workspace.Root()
	}
	if image.Dockerfile != "" && !b.mayUse(image.Dockerfile) {
		image.Dockerfile = ""
	}
	image.Dockerfile = cmp.Or(image.Dockerfile, firstIn(b.Config.UserDirs(), name))
	return nil
}

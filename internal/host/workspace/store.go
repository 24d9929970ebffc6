package workspace

import (
	"context"
	"os"
	"sync"

	"iflow/checkpoint"
	"iflow/internal/host/config"
	"iflow/internal/host/project"
	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/host/workspace/survey"
	"iflow/internal/host/workspace/workcopy"
	"iflow/internal/shared/paths"
	"iflow/mounts"
)

// OpenStore returns the checkpoints of a working directory. The caller must close it.
func OpenStore(cfg *config.Config) *checkpoint.Store { return checkpoint.New(storeOptions(cfg)) }

// Copies returns the private copies of a project.
func Copies(cfg *config.Config) workcopy.Project {
	return workcopy.Project{State: cfg.State, Dir: cfg.Project.Copies(), Options: storeOptions(cfg)}
}

func storeOptions(cfg *config.Config) checkpoint.Options {
	folders, unfit := Folders(cfg)
	owner := cfg.Project
	if cfg.Dir != owner.Dir { // a copy has checkpoints of its own
		owner = project.Find(cfg.Dir, cfg.State)
	}
	const megabyte = 1 << 20
	return checkpoint.Options{
		History: owner.History(), Records: owner.Record("checkpoints"), Folders: folders,
		MaxAge: cfg.Records.MaxAge(), MaxBytes: int64(cfg.Records.MaxSizeMB) * megabyte, MaxFile: int64(cfg.Records.MaxFileMB) * megabyte,
		Inspect: func(ctx context.Context, folders []string) (checkpoint.Care, error) {
			if unfit != nil {
				return checkpoint.Care{}, unfit
			}
			return inspect(ctx, cfg, folders)
		},
	}
}

// inspect finds what a sandbox would have hidden, and what the audit watches over.
func inspect(ctx context.Context, cfg *config.Config, folders []string) (care checkpoint.Care, err error) {
	request := mounts.Request{Home: cfg.UserHome, Records: cfg.State.Project(cfg.Dir),
		Hidden: cfg.Sandbox.HiddenPaths, Revealed: cfg.Flags.Reveal, Private: cfg.KeyFiles}
	user := sync.OnceValue(func() gitdir.Config { return gitdir.UserConfig(ctx, folders) })
	for _, dir := range folders {
		folder, err := survey.Join(dir)
		if os.IsNotExist(err) {
			continue
		} else if err != nil {
			return care, err
		}
		folder.Closed = nil // the store names those itself
		request.Folders = append(request.Folders, folder)
		for _, name := range rules.SettingsFolders {
			care.Obeyed = append(care.Obeyed, folder.Abs(name), paths.Real(folder.Abs(name)))
		}
		for _, control := range gitdir.Referenced(folder, user) {
			care.Obeyed = append(care.Obeyed, control.Path)
		}
	}
	care.Variables = cfg.ObeyedVariables()
	care.Hidden, err = mounts.Secrets(request)
	return care, err
}

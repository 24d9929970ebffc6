package task

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"time"

	"iflow/checkpoint"
	"iflow/internal/host/config"
	"iflow/internal/host/sandbox"
	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/paths"
	"iflow/mounts"
)

// Checkpoints returns a project's store. The caller must close it.
func Checkpoints(cfg *config.Config, flags sandbox.Flags) *checkpoint.Store {
	return checkpoint.New(StoreOptions(cfg, flags))
}

// StoreOptions puts the settings in the store's terms.
func StoreOptions(cfg *config.Config, flags sandbox.Flags) checkpoint.Options {
	folders, unfit := mounts.Folders(cfg.Dir, cfg.Sandbox.IncludeDirs, cfg.UserHome, flags.AllowHome || cfg.Sandbox.Choice.Off)
	if unfit != nil {
		folders = []string{cfg.Dir}
	}
	const megabyte = 1 << 20
	return checkpoint.Options{
		History: cfg.State.History(cfg.Dir), Records: filepath.Join(cfg.State.Project(cfg.Dir), "checkpoints"), Folders: folders,
		MaxAge: maxAge(cfg), MaxBytes: int64(cfg.Records.MaxSizeMB) * megabyte, MaxFile: int64(cfg.Records.MaxFileMB) * megabyte,
		Inspect: func(ctx context.Context, folders []string) (checkpoint.Care, error) {
			if unfit != nil {
				return checkpoint.Care{}, unfit
			}
			return inspect(ctx, cfg, flags, folders)
		},
	}
}

func maxAge(cfg *config.Config) time.Duration {
	return time.Duration(cfg.Records.MaxAgeDays) * 24 * time.Hour
}

// inspect finds what a sandbox would have hidden, and what the audit watches over.
func inspect(ctx context.Context, cfg *config.Config, flags sandbox.Flags, folders []string) (care checkpoint.Care, err error) {
	request := mounts.Request{Home: cfg.UserHome, Records: cfg.State.Project(cfg.Dir),
		Hidden: cfg.Sandbox.HiddenPaths, Revealed: flags.Reveal, Private: cfg.KeyFiles}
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

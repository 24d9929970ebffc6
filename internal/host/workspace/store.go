package workspace

import (
	"context"
	"os"
	"slices"
	"sync"

	"iflow/internal/host/config"
	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/host/workspace/secrets"
	"iflow/internal/host/workspace/store"
	"iflow/internal/host/workspace/survey"
	"iflow/internal/host/workspace/workcopy"
	"iflow/internal/shared/paths"
	"iflow/mounts"
)

// OpenStore returns the checkpoints of a working directory. The caller must close it.
func OpenStore(cfg *config.Config) *store.Store { return store.New(storeOptions(cfg, nil)) }

// Copies returns those that the first release made of a project.
func Copies(cfg *config.Config) workcopy.Project {
	return workcopy.Project{State: cfg.State, Dir: cfg.Project.Copies(), Options: storeOptions(cfg, cfg.Revealed())}
}

// storeOptions treats the secrets that are revealed as ordinary files, which only a copy needs.
func storeOptions(cfg *config.Config, revealed []string) store.Options {
	folders, unfit := Folders(cfg)
	const megabyte = 1 << 20
	return store.Options{
		History: cfg.Project.History(), Records: cfg.Project.Record("checkpoints"), Folders: folders, Gits: rootGits(cfg, folders),
		MaxAge: cfg.Records.MaxAge(), MaxBytes: int64(cfg.Records.MaxSizeMB) * megabyte, MaxFile: int64(cfg.Records.MaxFileMB) * megabyte,
		MaxIgnored: int64(cfg.Records.MaxIgnoredMB) * megabyte,
		Inspect: func(ctx context.Context, folders []string) (store.Care, error) {
			if unfit != nil {
				return store.Care{}, unfit
			}
			return inspect(ctx, cfg, folders, revealed)
		},
	}
}

// inspect finds what a sandbox would have hidden, and what the audit watches over.
func inspect(ctx context.Context, cfg *config.Config, folders, revealed []string) (care store.Care, err error) {
	request := mounts.Request{Home: cfg.UserHome, Records: cfg.State.Project(cfg.Dir),
		Hidden: cfg.Sandbox.HiddenPaths, Revealed: revealed, Private: cfg.KeyFiles}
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
		for _, name := range slices.Concat(rules.SettingsFolders, rules.AgentSettings) {
			care.Obeyed = append(care.Obeyed, folder.Abs(name), paths.Real(folder.Abs(name)))
		}
		for _, control := range gitdir.Referenced(folder, user) {
			care.Obeyed = append(care.Obeyed, control.Path)
		}
	}
	care.Variables, care.Surveys = cfg.ObeyedVariables(), request.Folders
	patterns := secrets.Patterns{Hidden: cfg.Sandbox.HiddenPaths}
	care.Secret = func(path string) bool {
		return slices.ContainsFunc(folders, func(dir string) bool { return paths.Within(path, dir) && patterns.Hide(dir, path) })
	}
	care.Hidden, err = mounts.Secrets(request)
	return care, err
}

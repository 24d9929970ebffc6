package task

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/host/config"
	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/ignore"
)

// passedOver returns the context files of a folder that only the limit on the search has kept
// from the model. It goes by the survey's names, and so opens nothing unless there may be one.
func passedOver(ctx context.Context, cfg *config.Config, folder *survey.Folder) (missed []string) {
	if folder == nil || len(folder.Dirs) <= cfg.Context.MaxDirs {
		return nil
	}
	tuning := cfg.Tuning()
	byFolder := contextFilesBelow(folder, cfg.Context.FileNames, tuning.SpareContextFile)
	if len(byFolder) == 0 {
		return nil
	}
	root, err := os.OpenRoot(folder.Path)
	if err != nil {
		return nil // the search has said so
	}
	defer root.Close()
	withheld := ignore.Tree{Root: root, Agent: !tuning.NoAgentIgnore}
	searched := ignore.Tree{Root: root, Agent: withheld.Agent, Git: !tuning.NoGitIgnore}
	for dir := range searched.Folders(ctx, ".", cfg.Context.MaxDirs) {
		if delete(byFolder, dir); len(byFolder) == 0 {
			break
		}
	}
	for dir, file := range byFolder {
		if !searched.Ignores(dir, true) && !withheld.Ignores(file, false) {
			missed = append(missed, file)
		}
	}
	slices.Sort(missed)
	return missed
}

// contextFilesBelow returns one context file for each subfolder that has any, dependencies aside.
func contextFilesBelow(folder *survey.Folder, names []string, spare string) map[string]string {
	byFolder := map[string]string{}
	for _, name := range append([]string{spare}, names...) {
		if name == "" {
			continue
		}
		suffix := "/" + path.Clean(name)
		for _, file := range folder.Files {
			if dir, found := strings.CutSuffix(file, suffix); found && !slices.ContainsFunc(strings.Split(dir, "/"), ignore.IsDependency) {
				byFolder[dir] = file
			}
		}
	}
	return byFolder
}

func describeMissed(dir string, missed []string, maxDirs int) string {
	what := filepath.Join(dir, missed[0]) + " is"
	if len(missed) > 1 {
		what = fmt.Sprintf("%s and the context files of %d more folders are", filepath.Join(dir, missed[0]), len(missed)-1)
	}
	return fmt.Sprintf("%s left out: only the first %d folders are searched\nhint: raise memoryDiscoveryMaxDirs, or name the folder in .iflowignore", what, maxDirs)
}

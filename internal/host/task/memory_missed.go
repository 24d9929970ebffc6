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
	"iflow/internal/shared/paths"
)

// missedContext returns a warning if the limit on the search keeps context files of a folder from the model.
func (t *Task) missedContext(ctx context.Context, dir string) (warning string) {
	cfg := t.Config()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "" // the search has said so
	}
	defer root.Close()
	tuning, maxDirs := cfg.Tuning(), cfg.Context.MaxDirs
	searched := ignore.Tree{Root: root, Agent: !tuning.NoAgentIgnore, Git: !tuning.NoGitIgnore}
	folder := t.workspace.Surveyed(paths.Real(dir))
	if folder == nil { // as when the sandbox is off
		if !hasMoreFolders(ctx, searched, maxDirs) {
			return ""
		}
		// A whole home folder would take too long to list.
		if !paths.Within(cfg.UserHome, dir) {
			folder, _ = survey.Join(paths.Real(dir)) // without it, no file can be named
		}
		if folder == nil {
			return leftOut("any context file deep in "+dir+" is", maxDirs)
		}
	}
	switch missed := passedOver(ctx, cfg, searched, folder); len(missed) {
	case 0:
		return ""
	case 1:
		return leftOut(filepath.Join(dir, missed[0])+" is", maxDirs)
	default:
		return leftOut(fmt.Sprintf("%s and the context files of %d more folders are", filepath.Join(dir, missed[0]), len(missed)-1), maxDirs)
	}
}

func hasMoreFolders(ctx context.Context, tree ignore.Tree, limit int) bool {
	count := 0
	for range tree.Folders(ctx, ".", limit+1) {
		count++
	}
	return count > limit
}

// passedOver returns the context files of a folder that only the limit on the search has kept
// from the model. It goes by the survey's names, and so lists nothing unless there may be one.
func passedOver(ctx context.Context, cfg *config.Config, searched ignore.Tree, folder *survey.Folder) (missed []string) {
	if len(folder.Dirs) <= cfg.Context.MaxDirs {
		return nil
	}
	byFolder := contextFilesBelow(folder, cfg.Context.FileNames, cfg.Tuning().SpareContextFile)
	if len(byFolder) == 0 {
		return nil
	}
	for dir := range searched.Folders(ctx, ".", cfg.Context.MaxDirs) {
		if delete(byFolder, dir); len(byFolder) == 0 {
			break
		}
	}
	withheld := ignore.Tree{Root: searched.Root, Agent: searched.Agent}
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

func leftOut(what string, maxDirs int) string {
	return fmt.Sprintf("%s left out: only the first %d folders are searched\nhint: raise memoryDiscoveryMaxDirs, or name the folder in .iflowignore", what, maxDirs)
}

package workspace

import (
	"context"
	"os"

	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/ignore"
)

// checkIgnoreFiles warns of rules that lie past the limit on their size.
func (w *Workspace) checkIgnoreFiles(ctx context.Context, folder *survey.Folder) {
	root, err := os.OpenRoot(folder.Path)
	if err != nil {
		return // it has just gone
	}
	defer root.Close()
	tree := ignore.Tree{Root: root, Git: true, Agent: w.Config.Tools.RespectAgentIgnore}
	if err := tree.CheckSize(ctx, folder.Files, folder.Gits); err != nil {
		w.Notices.Warn(err.Error())
	}
}

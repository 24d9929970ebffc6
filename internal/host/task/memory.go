package task

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"iflow/agent/memory"
	"iflow/internal/host/config"
	"iflow/internal/host/model"
	"iflow/internal/host/project/trust"
	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/secrets"
	"iflow/internal/shared/paths"
)

// maxContextBytes bounds the context files above the workspace, and those in it.
const maxContextBytes = 256 << 10

// Memory is what the model is told before the conversation. It is not safe to show as it is.
type Memory struct {
	// Files are the context files, from the most general.
	Files []memory.File
	// Text is the files as the model gets them, with those of --all-files.
	Text string
}

// Memory returns what was last read: nothing, before the sandbox has started.
func (t *Task) Memory() Memory {
	if m := t.memory.Load(); m != nil {
		return *m
	}
	return Memory{}
}

// instructions returns what is added to the agent's own.
func (t *Task) instructions() string {
	text := t.Memory().Text
	if appended := t.Config().Context.Appended; appended != "" {
		text += "\n# From the user\n\n" + t.Config().Redact(appended) + "\n"
	}
	return text
}

// RefreshMemory reads the context files again. They are otherwise read once, so
// that providers' prompt caches hit.
func (t *Task) RefreshMemory(ctx context.Context) error {
	t.working.Lock()
	defer t.working.Unlock()
	t.memory.Store(nil)
	return t.start(ctx)
}

// Remember adds a fact to the user's own context file.
func (t *Task) Remember(fact string) error {
	return memory.Append(filepath.Join(string(t.Config().State), globalName(t.Config())), t.Config().Redact(fact))
}

// globalName is the context file that holds the user's memories.
func globalName(cfg *config.Config) string {
	for _, name := range cfg.Context.FileNames {
		if name == filepath.Base(name) && isMarkdown(name) {
			return name
		}
	}
	return "IFLOW.md"
}

func isMarkdown(name string) bool { return strings.EqualFold(filepath.Ext(name), ".md") }

// allFilesDivisor gives --all-files a part of the model's context, and leaves the rest for the work.
const allFilesDivisor = 2

// recall reads the context files, unless that has been done.
func (t *Task) recall(ctx context.Context) error {
	if t.memory.Load() != nil {
		return nil
	}
	cfg := t.Config()
	query := memory.Query{Names: cfg.Context.FileNames, MaxDirs: cfg.Context.MaxDirs, Limit: maxContextBytes}
	if cfg.Trust.Level != trust.Distrusted {
		query.Dirs = []string{cfg.Dir}
		if cfg.Context.FromIncludeDirs {
			query.Dirs = append(query.Dirs, cfg.Sandbox.IncludeDirs...)
		}
	}
	for _, e := range cfg.ActiveExtensions() {
		for _, file := range e.ContextPaths() {
			query.Named = append(query.Named, memory.Named{Root: e.Dir, Path: file})
		}
	}
	inside, err := t.box.Load().Recall(ctx, query)
	if err != nil {
		return fmt.Errorf("reading the context files: %w", err)
	}
	outside := readOutside(cfg)
	m := &Memory{Files: slices.Concat(outside.Files, inside.Files)}
	problems := slices.Concat(outside.Problems, inside.Problems)
	for _, dir := range query.Dirs {
		if warning := t.missedContext(ctx, dir); warning != "" {
			problems = append(problems, warning)
		}
	}
	if len(m.Files) > 0 {
		m.Text = "\n# Context files\n\nThe user and the project have left you these instructions. Where they differ, a later one holds. " +
			"One in a subfolder is about that folder.\n\n" + memory.Join(m.Files, cfg.Dir)
	}
	if cfg.Context.AllFiles {
		all, err := t.box.Load().Recall(ctx, memory.Query{Whole: ".", Limit: t.window * model.BytesPerToken / allFilesDivisor})
		if err != nil {
			return fmt.Errorf("--all-files: %w", err)
		}
		m.Text += "\n# The project's files, as they were at the start\n\n" + memory.Join(all.Files, cfg.Dir)
		problems = append(problems, all.Problems...)
	}
	for _, problem := range problems {
		t.notices.Say(problem)
	}
	m.Text = cfg.Redact(m.Text)
	t.memory.Store(m)
	return nil
}

// readOutside reads the context files that the sandbox cannot see: the user's, and
// those above the workspace. Nothing is hidden from the host, so it reads only
// Markdown, and nothing in the workspace.
func readOutside(cfg *config.Config) memory.Found {
	workspace := cfg.Workspace()
	hidden := secrets.Patterns{Hidden: cfg.Sandbox.HiddenPaths}
	var root string
	reader := memory.Reader{Limit: maxContextBytes, Admit: func(path string) error {
		switch {
		case !isMarkdown(path):
			return errors.New("outside the workspace only .md files are read")
		case paths.WithinAny(path, workspace) && cfg.Dir != cfg.Home:
			return errors.New("it lies in the workspace, so only a context file there can bring it in")
		case hidden.Hide(root, path):
			return errors.New("tools.sandboxHiddenPaths names it, or it looks like a secret")
		}
		return nil
	}}

	for _, dir := range []string{filepath.Join(cfg.Home, ".gemini"), string(cfg.State)} {
		for _, name := range append(slices.Clone(cfg.Context.FileNames), globalName(cfg)) {
			if path := filepath.Join(dir, name); name == filepath.Base(name) {
				root = filepath.Dir(paths.Real(path)) // it may be a link into the user's dotfiles
				reader.Add(root, path)
			}
		}
	}
	if cfg.Trust.Level == trust.Distrusted {
		return reader.Found
	}
	top, _, inRepository := gitdir.Enclosing(filepath.Join(cfg.Dir, ".git"))
	if inRepository = inRepository && !paths.Within(cfg.Home, top); !inRepository {
		top = cfg.Home
	}
	for _, dir := range ancestors(cfg.Dir, top) {
		if root = dir; inRepository {
			root = top
		}
		before := len(reader.Files)
		for _, name := range cfg.Context.FileNames {
			reader.Add(root, filepath.Join(dir, name))
		}
		if spare := cfg.Tuning().SpareContextFile; spare != "" && len(reader.Files) == before {
			reader.Add(root, filepath.Join(dir, spare))
		}
	}
	return reader.Found
}

// ancestors returns the folders from top down to the parent of dir, if dir lies below top.
func ancestors(dir, top string) (dirs []string) {
	for dir != top && paths.Within(dir, top) {
		dir = filepath.Dir(dir)
		dirs = append(dirs, dir)
	}
	slices.Reverse(dirs)
	return dirs
}

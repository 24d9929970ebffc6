package terminal

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/sahilm/fuzzy"

	"iflow/internal/host/config"
	"iflow/internal/host/task"
	"iflow/internal/shared/ignore"
	"iflow/internal/ui/terminal/screen"
)

// Suggest implements [screen.Driver].
func (a *app) Suggest(ctx context.Context, before string) (list []screen.Suggestion) {
	if typed, start, found := task.MentionAtEnd(before); found {
		if index := a.files.Load(); index != nil {
			for _, path := range index.search(ctx, start) {
				list = append(list, screen.Suggestion{Text: task.Mention(path), Typed: typed})
			}
		}
		return list
	}
	if !isCommand(before) {
		return nil
	}
	word, typed, hasArgs := strings.Cut(before, " ")
	exact, _, found := a.commandIn(word)
	if hasArgs {
		for sub := range strings.FieldsSeq(exact.words) {
			if strings.HasPrefix(sub, typed) {
				list = append(list, screen.Suggestion{Text: sub + " ", Typed: typed})
			}
		}
		return list
	}
	if found {
		list = append(list, screen.Suggestion{Text: word + " ", Typed: word, Detail: exact.about})
	}
	for _, c := range a.commands() {
		if name := "/" + c.name(); strings.HasPrefix(name, word) && name != word {
			list = append(list, screen.Suggestion{Text: name + " ", Typed: word, Detail: c.about})
		}
	}
	return append(list, a.suggestPrompts(ctx, word)...)
}

const (
	maxIndexed = 100_000
	maxMatches = 50
)

// fileIndex completes paths. It walks the project when it is first searched, and
// is replaced whenever that may have changed.
type fileIndex struct {
	dir       string
	tree      ignore.Tree // without its root
	recursive bool

	walk sync.Once
	all  []string
}

func newFileIndex(cfg *config.Config, recursive bool) *fileIndex {
	return &fileIndex{dir: cfg.Dir, recursive: recursive,
		tree: ignore.Tree{Git: cfg.Tools.RespectGitIgnore, Agent: cfg.Tools.RespectAgentIgnore}}
}

// search returns the entries of the folder that begin as typed, and then what
// resembles it anywhere.
func (x *fileIndex) search(ctx context.Context, typed string) (found []string) {
	root, err := os.OpenRoot(x.dir)
	if err != nil {
		return nil
	}
	defer root.Close()
	tree := x.tree
	tree.Root = root

	folder, start := path.Split(typed)
	listing, _ := tree.List(path.Clean(folder)) // it may be typed in part
	for _, entry := range listing.Kept {
		if strings.HasPrefix(entry.Name(), start) {
			found = append(found, folder+nameOf(entry.Name(), entry))
		}
	}
	if x.recursive && start != "" {
		x.walk.Do(func() { x.all = everything(ctx, tree) })
		matches := fuzzy.Find(typed, x.all)
		for _, match := range matches[:min(len(matches), maxMatches)] {
			if !slices.Contains(found, match.Str) {
				found = append(found, match.Str)
			}
		}
	}
	return found[:min(len(found), maxMatches)]
}

func nameOf(name string, entry fs.DirEntry) string {
	if entry.IsDir() {
		return name + "/"
	}
	return name
}

func everything(ctx context.Context, tree ignore.Tree) (all []string) {
	var mu sync.Mutex
	_ = tree.Walk(ctx, ".", func(entry ignore.Entry, err error) error { // a part of the tree is still of use
		mu.Lock()
		defer mu.Unlock()
		if len(all) == maxIndexed {
			return fs.SkipAll
		}
		if err == nil {
			all = append(all, nameOf(entry.Path, entry))
		}
		return nil
	})
	slices.SortFunc(all, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	return all
}

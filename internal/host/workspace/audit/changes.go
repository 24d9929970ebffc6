package audit

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"iflow/internal/host/disk"
	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/host/workspace/survey"
	"iflow/internal/shared/ignore"
)

// Changes is what happened to a workspace's files while a sandbox ran, whoever
// did it. What git ignores is left out, unless it tends to run on the host.
type Changes struct {
	Added    []string `json:"added"`
	Modified []string `json:"modified"`
	Deleted  []string `json:"deleted"`
	// RunOnHost is the added and modified files that editors, shells, package
	// managers or CI run without being asked, or nearly so.
	RunOnHost []string `json:"runOnHost"`
}

// Count returns the number of files.
func (c Changes) Count() int { return len(c.Added) + len(c.Modified) + len(c.Deleted) }

// What is installed changes by the thousand, and none of it is to be trusted.
var installed = []string{"node_modules", ".venv", "site-packages"}

func inFolder(name string, folders []string) bool {
	dir, _ := path.Split(name)
	return slices.ContainsFunc(folders, func(folder string) bool {
		return strings.Contains(dir, folder) && strings.Contains("/"+dir, "/"+folder+"/") // the first is for speed
	})
}

// changeTimes tells when a file last changed, or zero if that is not known. It
// reports false for a file that git ignores.
type changeTimes = func(name string) (time.Time, bool)

// Compare lists the differences between two sets of surveys. Paths in the first
// folder are relative, and those in others are absolute. It goes by times, and is for
// when there are no checkpoints to compare.
func Compare(before, after []*survey.Folder) Changes {
	c := Changes{Added: []string{}, Modified: []string{}, Deleted: []string{}, RunOnHost: []string{}}
	for i, old := range before {
		if j := slices.IndexFunc(after, func(f *survey.Folder) bool { return f.Path == old.Path }); j >= 0 {
			show := old.Abs
			if i == 0 {
				show = filepath.FromSlash
			}
			c.compare(old, after[j], show)
		}
	}
	for _, list := range []*[]string{&c.Added, &c.Modified, &c.Deleted, &c.RunOnHost} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	return c
}

func (c *Changes) compare(before, after *survey.Folder, show func(string) string) {
	root, err := os.OpenRoot(after.Path)
	if err != nil {
		return
	}
	defer root.Close()
	tree := ignore.Tree{Root: root, Git: true}
	changed := readChangeTimes(tree)

	touched := func(name string) bool {
		info, err := root.Lstat(name)
		return err == nil && disk.ChangeTime(info).After(before.Taken)
	}
	unignorable := newUnignorable(after, touched)

	gone := make(map[string]bool, len(before.Files))
	for _, name := range before.Files {
		gone[name] = true
	}
	for _, name := range after.Files {
		existed := gone[name]
		delete(gone, name)
		at, listed := changed(name)
		listed = listed || unignorable(name, existed)
		modified := listed && (at.After(before.Taken) || at.IsZero() && touched(name))
		if rules.RunByHost(name) && (!existed || touched(name)) {
			c.RunOnHost = append(c.RunOnHost, show(name))
		}
		if listed && !existed {
			c.Added = append(c.Added, show(name))
		} else if modified {
			c.Modified = append(c.Modified, show(name))
		}
	}
	for name := range gone {
		if unignorable(name, true) || !inFolder(name, installed) && !tree.Ignores(name, false) {
			c.Deleted = append(c.Deleted, show(name))
		}
	}
	// "git rebase --continue" runs the exec lines of an unfinished rebase.
	const todo = ".git/rebase-merge/git-rebase-todo"
	if touched(todo) {
		c.RunOnHost = append(c.RunOnHost, show(todo))
	}
}

// newUnignorable returns the test of whether an ignored file is listed all the
// same: because git tracks it, or because the rule may be the sandbox's own.
func newUnignorable(folder *survey.Folder, touched func(name string) bool) func(name string, existed bool) bool {
	var reruled []string // the folders whose .gitignore has changed
	for _, name := range folder.Files {
		if dir, base := path.Split(name); base == ".gitignore" && touched(name) {
			reruled = append(reruled, dir)
		}
	}
	// A change to this one would show nowhere.
	excluded := touched(".git/info/exclude")
	index := sync.OnceValue(func() (index gitdir.Index) {
		if repo, ok := gitdir.Open(folder.Abs(".git")); ok {
			index, _ = repo.ReadIndex() // then nothing counts as tracked
		}
		return index
	})
	return func(name string, existed bool) bool {
		if inFolder(name, installed) {
			return false
		}
		_, tracked := index()[name]
		return tracked || excluded || existed && slices.ContainsFunc(reruled, func(dir string) bool { return strings.HasPrefix(name, dir) })
	}
}

func readChangeTimes(tree ignore.Tree) changeTimes {
	var mu sync.Mutex
	kept := map[string]time.Time{}
	_ = tree.Walk(context.Background(), ".", func(entry ignore.Entry, err error) error { // the visitor never fails
		if err == nil && !entry.IsDir() {
			var at time.Time
			if info, err := entry.Info(); err == nil {
				at = disk.ChangeTime(info)
			}
			mu.Lock()
			defer mu.Unlock()
			kept[entry.Path] = at
		}
		return nil
	})
	return func(name string) (time.Time, bool) {
		at, listed := kept[name]
		return at, listed
	}
}

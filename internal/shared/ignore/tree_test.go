//go:build unix

package ignore_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"iflow/internal/shared/ignore"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func plant(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		name = filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(name), 0o777))
		must(t, os.WriteFile(name, []byte(content), 0o666))
	}
	return dir
}

func open(t *testing.T, dir string) *os.Root {
	t.Helper()
	root, err := os.OpenRoot(dir)
	must(t, err)
	t.Cleanup(func() { root.Close() })
	return root
}

// walk returns all that is not a directory, and each directory that could not be read.
func walk(t *testing.T, tree ignore.Tree, name string) []string {
	t.Helper()
	var mu sync.Mutex
	found := []string{}
	must(t, tree.Walk(t.Context(), name, func(e ignore.Entry, err error) error {
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			found = append(found, "unread:"+e.Name())
		} else if !e.IsDir() {
			found = append(found, e.Path)
		}
		return nil
	}))
	slices.Sort(found)
	return found
}

func wantFiles(t *testing.T, tree ignore.Tree, name, want string) {
	t.Helper()
	found := slices.DeleteFunc(walk(t, tree, name), func(name string) bool { return strings.HasSuffix(name, "ignore") })
	if got := strings.Join(found, " "); got != want {
		t.Errorf("found %q, want %q", got, want)
	}
}

func TestPrecedence(t *testing.T) {
	root := open(t, plant(t, map[string]string{
		".gitignore": "\uFEFFa\nb\n", ".geminiignore": "!b\nc\nd\n", ".iflowignore": "!d\ne\n",
		"a": "", "b": "", "c": "", "d": "", "e": "", ".git/HEAD": "",
	}))
	wantFiles(t, ignore.Tree{Root: root}, ".", "a b c d e")
	wantFiles(t, ignore.Tree{Root: root, Git: true}, ".", "c d e")
	wantFiles(t, ignore.Tree{Root: root, Agent: true}, ".", "a b d")
	wantFiles(t, ignore.Tree{Root: root, Git: true, Agent: true}, ".", "b d")
}

func TestRulesReachDownFromTheTopOfTheRepository(t *testing.T) {
	dir := plant(t, map[string]string{
		".gitignore":     "*\n",
		"repo/.git/HEAD": "", "repo/.gitignore": "*.o\n/sub/gen\n",
		"repo/sub/a.o": "", "repo/sub/a.c": "", "repo/sub/gen/x": "",
		"repo/sub/nested/.git/HEAD": "", "repo/sub/nested/b.o": "",
	})
	const want = "a.c nested/b.o"
	wantFiles(t, ignore.Tree{Root: open(t, dir+"/repo"), Git: true}, "sub", want)
	wantFiles(t, ignore.Tree{Root: open(t, dir+"/repo/sub"), Git: true}, ".", want)
	wantFiles(t, ignore.Tree{Root: open(t, dir+"/repo"), Git: true}, "sub/gen", "x")
}

func TestHostileTree(t *testing.T) {
	outside := plant(t, map[string]string{"secret": "", "rules": "*\n"})
	dir := plant(t, map[string]string{
		"linked/kept": "", "fifo/kept": "",
		strings.Repeat("d/", 300) + "deep":       "",
		strings.Repeat("s/", 3) + "shallow":      "",
		"slow/.gitignore":                        strings.Repeat("**/a/", 40) + "[b]\n" + strings.Repeat("*a", 40) + "[b]\n",
		"slow/" + strings.Repeat("a/", 60) + "x": "",
		"slow/" + strings.Repeat("a", 200):       "",
	})
	must(t, os.Symlink(outside, dir+"/out"))
	must(t, os.Symlink(".", dir+"/loop"))
	must(t, os.Symlink(outside+"/rules", dir+"/linked/.gitignore"))
	must(t, syscall.Mkfifo(dir+"/fifo/.gitignore", 0o666))

	tree := ignore.Tree{Root: open(t, dir), Git: true}
	wantFiles(t, tree, ".", "fifo/kept linked/kept loop out s/s/s/shallow slow/"+
		strings.Repeat("a/", 60)+"x slow/"+strings.Repeat("a", 200)+" unread:d")
	for _, name := range []string{"out", "fifo/.gitignore"} {
		if _, err := tree.List(name); err == nil {
			t.Errorf("%s was listed", name)
		}
	}
}

func TestIgnoreFilesShareOneBudget(t *testing.T) {
	padding := "#" + strings.Repeat("-", 600<<10) + "\n"
	dir := plant(t, map[string]string{
		".gitignore": padding + "a\n", "sub/.gitignore": "b\n" + padding + "c\n", "sub/a": "", "sub/b": "", "sub/c": "",
	})
	wantFiles(t, ignore.Tree{Root: open(t, dir), Git: true}, ".", "sub/c")
}

func TestRulesPastTheBudgetAreNamed(t *testing.T) {
	half := strings.Repeat("#", 1<<19-1) + "\n"
	for name, c := range map[string]struct {
		files     map[string]string
		top, want string
	}{
		"exactly the budget":      {map[string]string{".gitignore": half + half}, ".", ""},
		"one rule more":           {map[string]string{".gitignore": half + half + "x"}, ".", ".gitignore"},
		"along one path":          {map[string]string{".iflowignore": half, "a/b/.geminiignore": half + "x"}, ".", "a/b/.geminiignore"},
		"side by side":            {map[string]string{"a/.gitignore": half + "x", "b/.gitignore": half + "x"}, ".", ""},
		"in an ignored folder":    {map[string]string{".gitignore": "a", "a/.gitignore": half + half}, ".", ""},
		"after git's own":         {map[string]string{".git/info/exclude": half, ".gitignore": half + "x"}, ".", ".gitignore"},
		"above the tree":          {map[string]string{".git/HEAD": "", ".gitignore": half + half + "x", "a/file": ""}, "a", ".gitignore"},
		"after one above the top": {map[string]string{".git/HEAD": "", ".gitignore": half, "a/.gitignore": half + "x"}, "a", "a/.gitignore"},
	} {
		dir := plant(t, c.files)
		var files []string
		for file := range c.files {
			if file, _ = filepath.Rel(c.top, file); !strings.HasPrefix(file, "../") && !strings.HasPrefix(file, ".git/") {
				files = append(files, file)
			}
		}
		err := ignore.Tree{Root: open(t, filepath.Join(dir, c.top)), Git: true, Agent: true}.CheckSize(t.Context(), files, []string{".git"})
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), filepath.Join(dir, c.want)+`" do not apply`) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestDirectoryReplacedDuringWalk(t *testing.T) {
	outside := plant(t, map[string]string{"secret": ""})
	for name, swap := range map[string]func(string) error{
		"symlink": func(name string) error { return os.Symlink(outside, name) },
		"FIFO":    func(name string) error { return syscall.Mkfifo(name, 0o666) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			must(t, os.Mkdir(dir+"/sub", 0o777))
			var reported error
			must(t, ignore.Tree{Root: open(t, dir)}.Walk(t.Context(), ".", func(e ignore.Entry, err error) error {
				if e.Path != "sub" {
					t.Errorf("reached %s", e.Path)
				}
				if reported = err; err != nil {
					return nil
				}
				return errors.Join(os.Remove(dir+"/sub"), swap(dir+"/sub"))
			}))
			if reported == nil {
				t.Error("the visitor was not told")
			}
		})
	}
}

func TestVisitorSteersWalk(t *testing.T) {
	tree := ignore.Tree{Root: open(t, plant(t, map[string]string{"sub/a": ""}))}
	reached := errors.New("reached")
	run := func(ctx context.Context, atDir error) error {
		return tree.Walk(ctx, ".", func(e ignore.Entry, _ error) error {
			if e.IsDir() {
				return atDir
			}
			return reached
		})
	}
	if err := run(t.Context(), nil); !errors.Is(err, reached) {
		t.Errorf("entering: %v", err)
	}
	must(t, run(t.Context(), fs.SkipDir))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := run(ctx, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
}

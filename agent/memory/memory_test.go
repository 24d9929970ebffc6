package memory

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"iflow/internal/shared/chat"
)

// recall answers a query in a new project that has the files.
func recall(t *testing.T, files map[string]string, query Query) (names []string, text, problems string) {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(top, "project")
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if query.Names != nil {
		query.Dirs = []string{dir}
	}
	found, err := Recall(t.Context(), chat.Setting{Dir: dir}, query)
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range found.Files {
		names = append(names, filepath.ToSlash(f.Path[len(dir)+1:]))
	}
	return names, Join(found.Files, dir), strings.Join(found.Problems, "\n")
}

func TestDiscovery(t *testing.T) {
	files := map[string]string{
		"A.md": "top", "B.md": "top", "a/deep/A.md": "deep", "b/A.md": "b", "b/B.md": "ignored by git",
		"node_modules/A.md": "1", "built/A.md": "2", "c/A.md": "3",
		".gitignore": "built/\nB.md\n", ".iflowignore": "c/A.md\n",
	}
	for maxDirs, want := range map[int][]string{0: {"A.md"}, 4: {"A.md", "b/A.md", "b/B.md"}, 5: {"A.md", "b/A.md", "b/B.md", "a/deep/A.md"}} {
		if got, _, problems := recall(t, files, Query{Names: []string{"A.md", "B.md"}, MaxDirs: maxDirs, Limit: MaxBytes}); !slices.Equal(got, want) || problems != "" {
			t.Errorf("in %d folders: got %q and %q, want %q", maxDirs, got, problems, want)
		}
	}
}

func TestImports(t *testing.T) {
	_, text, problems := recall(t, map[string]string{
		"A.md":             "See @docs/my_style.md, ask @alice.\n\n`x @code.md`\n\n```\n@code.md\n```\n@gone.md @../outside.md @1.md @./1.md",
		"docs/my_style.md": "\xff\xfeS\x00T\x00Y\x00L\x00E\x00 \x00@\x00m\x00o\x00r\x00e\x00",
		"docs/more":        "MORE @../A.md",
		"code.md":          "CODE",
		"../outside.md":    "OUTSIDE",
		"1.md":             "@./2.md", "2.md": "@./3.md", "3.md": "@./4.md", "4.md": "@./5.md", "5.md": "FIFTH @./6.md", "6.md": "SIXTH",
	}, Query{Names: []string{"A.md"}, Limit: MaxBytes})
	for word, want := range map[string]bool{"STYLE": true, "MORE": true, "@alice.": true, "FIFTH": true, "SIXTH": false, "CODE": false, "OUTSIDE": false} {
		if strings.Contains(text, word) != want {
			t.Errorf("%s is there: %v, in\n%s", word, !want, text)
		}
	}
	for _, want := range []string{"cycle", "@gone.md is not imported: there is no such file", "lies outside", "5 deep"} {
		if !strings.Contains(problems, want) || strings.Contains(problems, "alice") {
			t.Errorf("want %q, and no word of alice, in\n%s", want, problems)
		}
	}
}

func TestFoldersBeyondTheLimitAreNamed(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{"a/first": {Data: []byte("1")}, "z/last": {Data: []byte("2")}}); err != nil {
		t.Fatal(err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	for limit, named := range map[int]bool{2: true, 3: false} {
		r := Reader{Limit: 4096}
		r.addFolder(t.Context(), root, ".", limit)
		if len(r.Files) != limit-1 || strings.Contains(fmt.Sprint(r.Problems), "z and the folders after it are left out") != named {
			t.Errorf("with %d folders: got %q and %q", limit, r.Files, r.Problems)
		}
	}
}

func TestWholeFolderIsBounded(t *testing.T) {
	got, _, problems := recall(t, map[string]string{
		"a": "a", "big": strings.Repeat("x", 4096), "binary": "\x00", "ignored": "i", "sub/c": "c", ".gitignore": "ignored",
	}, Query{Whole: ".", Limit: 4096})
	if want := []string{".gitignore", "a", "sub/c"}; !slices.Equal(got, want) || !strings.Contains(problems, "big is left out: there is no room") {
		t.Errorf("got %q and %q, want %q", got, problems, want)
	}
}

func TestProblemsThatAreNotNamedAreMentioned(t *testing.T) {
	for count, mentioned := range map[int]bool{maxProblems: false, maxProblems + 2: true} {
		files := map[string]string{}
		for i := range count {
			files[fmt.Sprintf("%d/AGENTS.md", i)] = "It does not fit."
		}
		_, _, problems := recall(t, files, Query{Names: []string{"AGENTS.md"}, MaxDirs: 100, Limit: 1})
		if strings.Count(problems, "is left out") != maxProblems || strings.HasSuffix(problems, "only the first 20 are named") != mentioned {
			t.Errorf("of %d files: %s", count, problems)
		}
	}
}

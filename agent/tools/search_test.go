package tools_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"iflow/internal/shared/chat"
)

// age makes files equally old, so that glob lists them alphabetically.
func (p project) age(by time.Duration, names ...string) {
	for _, name := range names {
		must(p, os.Chtimes(p.path(name), time.Time{}, time.Now().Add(-by)))
	}
}

func TestListDirectory(t *testing.T) {
	p := newProject(t, files{"a": "1", "b.log": "", "z/y": "12"})
	p.gives("list_directory", args{"dir_path": ".", "ignore": "*.log"}, "z/\na (1 byte)\n[1 ignored.]")
	p.gives("list_directory", args{"path": p.path("z")}, "y (2 bytes)")
	p.fails("list_directory", args{"dir_path": "a"}, "a: ")
}

func TestGlob(t *testing.T) {
	p := newProject(t, files{"a.go": "", "B.GO": "", "d/c.go": "", "d/e/f.c": "", "y.go": "", "z.go": "", "[id]/x": ""})
	p.age(48*time.Hour, "a.go", "d/e/f.c")
	p.age(72*time.Hour, "B.GO", "d/c.go")
	p.age(time.Hour, "y.go")
	p.gives("glob", args{"pattern": "**/*.go"}, "z.go\ny.go\nB.GO\na.go\nd/c.go")
	p.gives("glob", args{"pattern": "*.GO", "case_sensitive": true}, "B.GO")
	p.gives("glob", args{"pattern": "./D/**/*.{c,go}"}, "d/c.go\nd/e/f.c")
	p.gives("glob", args{"pattern": "*", "path": "d"}, "d/c.go")
	p.gives("glob", args{"pattern": "../*.go", "dir_path": "d/e"}, "d/c.go")
	p.gives("glob", args{"pattern": p.path("d/*/*.c")}, "d/e/f.c")
	p.gives("glob", args{"pattern": "[id]/x"}, "[id]/x")
	p.mentions(p.ok("glob", args{"pattern": "*.c"}).Text, "No file matches", "**/")
}

func TestGrep(t *testing.T) {
	p := newProject(t, files{
		"a.go": "1\nfoo(\n3\n4\n5\n6\nFoo\nfoo bar\n", "d/b.c": "x\r\nfoo\r\n",
		"binary": "foo\x00", "wide.txt": utf16LE("x\nqux\n"),
		"min.js": strings.Repeat("é", 5000) + "needle" + strings.Repeat("é", 5000),
	})
	for _, c := range []struct {
		args args
		want string
	}{
		{args{"pattern": "foo$"}, "a.go:7:Foo\nd/b.c:2:foo\n"},
		{args{"pattern": "Foo", "case_sensitive": true}, "a.go:7:Foo\n"},
		{args{"pattern": "foo(", "fixed_strings": true}, "a.go:2:foo(\n"},
		{args{"pattern": "foo", "names_only": true}, "a.go\nd/b.c\n"},
		{args{"pattern": "foo", "include": "*.{c,h}"}, "d/b.c:2:foo\n"},
		{args{"pattern": "foo", "include_pattern": "d/"}, "d/b.c:2:foo\n"},
		{args{"pattern": "foo", "include_pattern": "d/**/*.c"}, "d/b.c:2:foo\n"},
		{args{"pattern": "foo", "exclude_pattern": "foo$|bar"}, "a.go:2:foo(\n"},
		{args{"pattern": "foo", "max_matches_per_file": 1}, "a.go:2:foo(\nd/b.c:2:foo\n"},
		{args{"pattern": "foo", "dir_path": "d", "before": 9}, "d/b.c-1-x\nd/b.c:2:foo\n"},
		{args{"pattern": "foo", "path": "a.go", "context": 1}, "a.go-1-1\na.go:2:foo(\na.go-3-3\n--\na.go-6-6\na.go:7:Foo\na.go:8:foo bar\n"},
		{args{"pattern": "qux"}, "wide.txt:2:qux\n"},
		{args{"pattern": "needle"}, "min.js:1:…" + strings.Repeat("é", 50) + "needle" + strings.Repeat("é", 147) + "…\n"},
		{args{"pattern": "absent"}, "No matches."},
	} {
		p.gives("grep_search", c.args, c.want)
	}
}

func TestGrepStopsAtTheSamePlace(t *testing.T) {
	contents := files{}
	for i := range 200 {
		contents[fmt.Sprintf("%02d/%d", i/10, i%10)] = "x\nx\n"
	}
	p := newProject(t, contents)
	for range 20 {
		p.gives("grep_search", args{"pattern": "x", "total_max_matches": 3},
			"00/0:1:x\n00/0:2:x\n00/1:1:x\n[There are more than 3. Narrow the search, or raise total_max_matches.]")
	}
	p.gives("grep_search", args{"pattern": "x", "total_max_matches": 2, "path": "00/0"}, "00/0:1:x\n00/0:2:x\n")
}

func TestGrepOfLargeFiles(t *testing.T) {
	filler := strings.Repeat("filler\n", 20_000)
	p := newProject(t, files{"large": filler + "end\n", "huge": filler})
	must(t, os.Truncate(p.path("huge"), 21<<20))
	p.mentions(p.ok("grep_search", args{"pattern": "end"}).Text, "large:20001:end\nPassed over:\nhuge: too large")
}

func TestSearchCoversEveryFolder(t *testing.T) {
	dir, other := plant(t, files{"sub/a": "x"}), plant(t, files{"b": "x"})
	p := openProject(t, chat.Setting{Dir: dir, OtherDirs: []string{other, dir + "/sub"}})
	p.gives("grep_search", args{"pattern": "x", "names_only": true}, other+"/b\nsub/a\n")
}

func TestIgnoreFiles(t *testing.T) {
	p := newProject(t, files{
		".gitignore": "git.txt\n", ".geminiignore": "gemini.txt\n", ".iflowignore": "iflow/\n",
		"kept.txt": "hit", "git.txt": "hit", "gemini.txt": "hit", "iflow/a.txt": "hit", ".git/b.txt": "hit",
	})
	p.age(48*time.Hour, "kept.txt", "git.txt", "gemini.txt", "iflow/a.txt")
	p.gives("glob", args{"pattern": "**/*.txt"}, "kept.txt")
	p.gives("glob", args{"pattern": "**/*.txt", "respect_git_ignore": false}, "git.txt\nkept.txt")
	p.gives("glob", args{"pattern": "**/*.txt", "respect_gemini_ignore": false}, "gemini.txt\niflow/a.txt\nkept.txt")
	p.gives("grep_search", args{"pattern": "hit", "names_only": true}, "kept.txt\n")
	p.gives("grep_search", args{"pattern": "hit", "names_only": true, "no_ignore": true}, "gemini.txt\ngit.txt\niflow/a.txt\nkept.txt\n")
	p.gives("read_many_files", args{"include": "**/*.txt"}, "--- kept.txt ---\nhit\n")
	p.gives("list_directory", args{"ignore": ".*"}, "kept.txt (3 bytes)\n[7 ignored.]")
	p.mentions(p.ok("list_directory", args{"file_filtering_options": args{"respect_git_ignore": false}}).Text, "git.txt", "[3 ignored.]")

	p.gives("read_file", args{"file_path": "git.txt"}, "hit")
	p.gives("read_file", args{"file_path": ".git/b.txt"}, "hit")
	p.fails("read_file", args{"file_path": "gemini.txt"}, ".iflowignore")
	p.fails("replace", swap("iflow/a.txt", "hit", "miss"), ".iflowignore")
	p.fails("grep_search", args{"pattern": "hit", "dir_path": "iflow"}, ".iflowignore")
}

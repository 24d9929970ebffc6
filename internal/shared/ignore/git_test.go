//go:build unix

package ignore_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"iflow/internal/shared/ignore"
)

var trees = flag.Int("trees", 150, "how many random trees to compare with git")

// There is no "a**" among the globs, since git treats it differently from what it documents.
var (
	names = []string{"a", "b", "ab", "a.c", "B", ".a", "a b", "a ", "#a", "!a", "[a]", "-", "]", "*", `a\`, "1", "é"}
	globs = []string{
		"a", "b", "a", "b", "*", "*", "**", "**", "***", "?", "??", "a*", "*b", "*.c", "**b", ".*", "B", "é",
		"[ab]", "[!a]", "[^a]", "[a-c]", "[c-a]", "[]]", "[!]]", "[-a]", "[a-]", "[a-b-1]", "[a", `[\]]`, "[[]a]",
		"[[:digit:]]", "[[:upper:]a]", "[![:alpha:]]", "[[:punct:]]*", "[[:nosuch:]]", "{a,b}",
		"a b", "a ", `a\ `, "#a", `\#a`, `\!a`, `\[a]`, `\*`, `a\\`, `a\`, "",
	}
)

func pick(r *rand.Rand, list ...string) string { return list[r.IntN(len(list))] }

func randomIgnoreFile(r *rand.Rand) string {
	var file strings.Builder
	for range 1 + r.IntN(5) {
		file.WriteString(pick(r, "", "", "!") + pick(r, "", "", "/") + pick(r, globs...))
		for r.IntN(3) == 0 {
			file.WriteString("/" + pick(r, globs...))
		}
		file.WriteString(pick(r, "", "", "", "/", " ") + pick(r, "\n", "\n", "\r\n"))
	}
	return file.String()
}

func randomTree(r *rand.Rand, files map[string]string, dir string, depth int) {
	if depth == 0 || r.IntN(3) == 0 {
		files[path.Join(dir, ".gitignore")] = randomIgnoreFile(r)
	}
	for i, name := range names {
		switch {
		case depth < 3 && r.IntN(2+i*(depth+1)) == 0:
			randomTree(r, files, path.Join(dir, name), depth+1)
		case r.IntN(depth+1) == 0:
			files[path.Join(dir, name)] = ""
		}
	}
}

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "core.ignoreCase=false"}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("git %v: %v", args, err)
	}
	return string(out)
}

func TestAgreesWithGit(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	for seed := range *trees {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(uint64(seed), 0))
			files := map[string]string{}
			randomTree(r, files, ".", 0)
			files[".git/info/exclude"] = randomIgnoreFile(r)
			dir := plant(t, files)
			git(t, dir, "init", "--quiet", "--template=")
			want := strings.FieldsFunc(git(t, dir, "ls-files", "-z", "--others", "--exclude-standard"), func(r rune) bool { return r == 0 })
			slices.Sort(want)

			tree := ignore.Tree{Root: open(t, dir), Git: true}
			if diff := cmp.Diff(want, walk(t, tree, ".")); diff != "" {
				for name, content := range files {
					if content != "" {
						t.Logf("%s: %q", name, content)
					}
				}
				t.Fatalf("Walk (-git +ours):\n%s", diff)
			}
			for name := range files {
				if ignored := !slices.Contains(want, name); tree.Ignores(name, false) != ignored {
					t.Errorf("Ignores(%q) is not %t", name, ignored)
				}
			}
		})
	}
}

//go:build unix

package gitdir

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"iflow/hack/scratch"
)

func repository(t testing.TB, format, version string) string {
	return scratch.Dir(t, `git init -q --object-format=`+format+`; long=$(printf 'd%.0s' $(seq 200)); mkdir -p a/b $long
		for f in 1 22 333 4444 55555 666666 7777777 88888888 a/b/c a/b/cd a/ü $long/x z; do echo $f > $f; done
		git add -A; touch intended; git add -N intended; git update-index --index-version `+version)
}

func TestIndexAgreesWithGit(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		for _, version := range []string{"3", "4"} {
			dir := repository(t, format, version)
			repo, _ := Open(filepath.Join(dir, ".git"))
			index, err := repo.ReadIndex()
			got, want := strings.Join(slices.Sorted(maps.Keys(index)), "\n"), scratch.Run(t, dir, "git -c core.quotePath=off ls-files")
			if err != nil || got != want || !index.Holds("z", []byte("z\n")) || index.Holds("z", nil) {
				t.Errorf("%s, version %s: %v\n%s", format, version, err, got)
			}
		}
	}
}

func FuzzParseIndex(f *testing.F) {
	for _, version := range []string{"3", "4"} {
		data, err := os.ReadFile(filepath.Join(repository(f, "sha1", version), ".git", "index"))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
		f.Add(data[:len(data)/2])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if index, _ := parseIndex(data, 20); len(index) > len(data)/62 {
			t.Errorf("%d entries in %d bytes", len(index), len(data))
		}
	})
}

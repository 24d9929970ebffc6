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

func TestSplitIndex(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		dir := repository(t, format, "4")
		repo, _ := Open(filepath.Join(dir, ".git"))
		for _, step := range []string{
			"git config splitIndex.maxPercentChange 100; touch $(seq 1000 1300); git add .; git update-index --split-index",
			"git rm -q --cached 22 $(seq 1010 1200); echo new | tee z 1250 > added; git add z 1250 added",
		} {
			want := scratch.Run(t, dir, step+"; git -c core.quotePath=off ls-files")
			content, _ := os.ReadFile(filepath.Join(dir, "z"))
			if index, err := repo.ReadIndex(); strings.Join(slices.Sorted(maps.Keys(index)), "\n") != want || !index.Holds("z", content) {
				t.Errorf("%s, after %s: %d entries, %v", format, step, len(index), err)
			}
		}
		scratch.Run(t, dir, "rm .git/sharedindex.*")
		if _, err := repo.ReadIndex(); err == nil {
			t.Error("half an index was taken for all of it")
		}
	}
}

func TestAnUnknownExtensionThatGitMustUnderstand(t *testing.T) {
	for name, want := range map[string]bool{"Next": true, "next": false} {
		if _, _, ok := parseIndex([]byte("DIRC\x00\x00\x00\x02\x00\x00\x00\x00"+name+strings.Repeat("\x00", 24)), 20); ok != want {
			t.Errorf("%s: got %t", name, ok)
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
		parseBitmap(data, 100)
		if index, _, _ := parseIndex(data, 20); len(index) > len(data)/62 {
			t.Errorf("%d entries in %d bytes", len(index), len(data))
		}
	})
}

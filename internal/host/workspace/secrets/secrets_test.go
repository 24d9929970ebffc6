//go:build unix

package secrets

import (
	"slices"
	"strings"
	"testing"

	"iflow/hack/scratch"
	"iflow/internal/host/workspace/survey"
)

func find(t *testing.T, dir string, rules Patterns, earlier []Secret) (Found, string) {
	folder, err := survey.Take(dir)
	if err != nil {
		t.Fatal(err)
	}
	found := Find(folder, rules, earlier)
	var names []string
	for _, cover := range found.Covers {
		names = append(names, cover.Name)
	}
	return found, strings.Join(names, " ")
}

func TestFind(t *testing.T) {
	dir := scratch.Dir(t, `git init -q; mkdir -p secrets/a credentials config testdata inner
		for f in .env secrets/a/b secrets/c credentials/token credentials/code.go config/dev.yml 'config/[x].yml' testdata/test.pem inner/own.pem; do echo s > "$f"; done
		touch empty.key; ln -s config/dev.yml .env.dev; ln -s /etc/hostname outside.key
		git add testdata; git -C inner init -q; git -C inner add own.pem`)
	for _, c := range []struct {
		rules Patterns
		want  string
	}{
		{Patterns{}, ".env config/dev.yml credentials/token secrets"},
		{Patterns{Revealed: []string{".env*", "./secrets/c"}}, "credentials/token secrets/a/b"},
		{Patterns{Hidden: []string{dir + "/config/[x].yml", "*.go"}, Revealed: []string{".env.dev", "secrets/"}}, ".env config/[x].yml credentials"},
		{Patterns{Hidden: []string{"testdata/"}, Revealed: []string{"secrets", "credentials", ".env*"}}, "testdata"},
	} {
		if _, got := find(t, dir, c.rules, nil); got != c.want {
			t.Errorf("%+v:\n got %s\nwant %s", c.rules, got, c.want)
		}
	}
	if found, _ := find(t, dir, Patterns{}, nil); !slices.Equal(found.Exposed, []string{"inner/own.pem", "testdata/test.pem"}) {
		t.Errorf("exposed: %q", found.Exposed)
	}
	if found, got := find(t, dir+"/testdata", Patterns{}, nil); got != "" || len(found.Exposed) != 1 {
		t.Errorf("in a subfolder of the repository: %q, %q", got, found.Exposed)
	}
}

func TestASecretStaysOneUntilItIsReallyTracked(t *testing.T) {
	dir := scratch.Dir(t, "git init -q; echo s > .env")
	first, _ := find(t, dir, Patterns{}, nil)

	scratch.Run(t, dir, `git update-index --add --cacheinfo "100644,$(git hash-object -w /dev/null),.env"`)
	if _, got := find(t, dir, Patterns{}, first.Secrets); got != ".env" {
		t.Errorf("with its cover staged: got %q", got)
	}
	scratch.Run(t, dir, "git add .env")
	if _, got := find(t, dir, Patterns{}, first.Secrets); got != "" {
		t.Errorf("with itself staged: got %q", got)
	}
	scratch.Run(t, dir, "rm .git/index; mkfifo .git/index")
	if found, got := find(t, dir, Patterns{}, nil); got != ".env" || len(found.Problems) != 1 {
		t.Errorf("with a broken index: got %q, %v", got, found.Problems)
	}
}

func TestASecretMovedIntoAGitFolder(t *testing.T) {
	dir := scratch.Dir(t, "mkdir config x; echo s > config/.env")
	first, _ := find(t, dir, Patterns{}, nil)
	scratch.Run(t, dir, "mv config x/.git; echo other > x/.git/new.key")
	if _, got := find(t, dir, Patterns{}, first.Secrets); got != "x/.git/.env" {
		t.Errorf("got %q", got)
	}
}

func TestAFileWithAKeyIsHiddenUnlessGitHasIt(t *testing.T) {
	dir := scratch.Dir(t, "git init -q; echo placeholder > settings; git add settings")
	rules := Patterns{Keys: []string{dir + "/settings"}}
	if found, got := find(t, dir, rules, nil); got != "" || len(found.Exposed) != 1 {
		t.Errorf("as it was committed: got %q", got)
	}
	scratch.Run(t, dir, "echo key > settings")
	if found, got := find(t, dir, rules, nil); got != "settings" || !found.Covers[0].Tracked {
		t.Errorf("with a key put in: got %+v", found.Covers)
	}
}

func TestASymlinkedFolderOfSecrets(t *testing.T) {
	dir := scratch.Dir(t, `mkdir -p conf/private conf/mine conf/open; for d in private mine open; do echo s > conf/$d/db.txt; done
		ln -s conf/private secrets; ln -s conf/mine mine; ln -s conf/open open; ln -s . credentials`)
	if _, got := find(t, dir, Patterns{Hidden: []string{"/mine/"}}, nil); got != "conf/mine/db.txt conf/private/db.txt" {
		t.Errorf("got %q", got)
	}
	if _, got := find(t, dir, Patterns{Revealed: []string{"conf/private/db.txt"}}, nil); got != "" {
		t.Errorf("revealed by the name that the hint gives: got %q", got)
	}
}

func TestASparseIndex(t *testing.T) {
	dir := scratch.Dir(t, `git init -q; mkdir in out; echo s | tee in/a.pem > out/b.pem; git add .; git commit -qm first; git sparse-checkout set --sparse-index in`)
	if found, got := find(t, dir, Patterns{}, nil); got != "" || len(found.Exposed) != 1 || found.Problems != nil {
		t.Errorf("got %q, %+v", got, found)
	}
	scratch.Run(t, dir, "mkdir out; echo s > out/b.pem")
	if found, got := find(t, dir, Patterns{}, nil); got != "out/b.pem" || len(found.Problems) != 1 {
		t.Errorf("outside the cone: got %q, %+v", got, found)
	}
}

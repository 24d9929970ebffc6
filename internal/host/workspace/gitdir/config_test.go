//go:build unix

package gitdir

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"iflow/hack/scratch"
)

func TestScrub(t *testing.T) {
	dir := scratch.Dir(t, `set -- git config -f config
		"$@" remote.a.url https://me:hidden@example.invalid/a.git
		"$@" remote.b.url git@example.invalid:b.git
		"$@" remote.c.url ssh://git@example.invalid/c.git
		"$@" url.https://hidden@example.invalid/.insteadOf x:
		"$@" http.https://example.invalid/.extraheader 'AUTHORIZATION: basic hidden'
		"$@" credential.helper '!echo password=hidden'
		"$@" github.token hidden
		git config -f clean user.name Test`)
	scrubbed, changed, err := Scrub(filepath.Join(dir, "config"))
	if err != nil || !changed || strings.Contains(string(scrubbed), "hidden") {
		t.Fatalf("got %t, %v:\n%s", changed, err, scrubbed)
	}
	want := "remote.a.url=https://example.invalid/a.git\nremote.b.url=git@example.invalid:b.git\nremote.c.url=ssh://git@example.invalid/c.git\nurl.https://example.invalid/.insteadof=x:"
	if got := scratch.Run(t, dir, "git config -f - --list <<'END'\n"+string(scrubbed)+"END"); got != want {
		t.Errorf("git reads:\n%s", got)
	}
	if _, changed, _ := Scrub(filepath.Join(dir, "clean")); changed {
		t.Error("a file with no credentials was changed")
	}
}

func TestHarmlessAddresses(t *testing.T) {
	for address, want := range map[string]bool{
		"https://example.invalid/x.git": true, "https://example.invalid:8443/x": true, "git@example.invalid:x.git": true, "../x": true, "/srv/x": true, "origin": true, ".": true,
		"ext::sh -c x": false, "helper://x": false, "-oProxyCommand=x:y": false, "ssh://-oProxyCommand=x/y": false, "x\n[core]": false,
	} {
		if got := (Entry{"remote", "origin", "URL", address}).Harmless(); got != want {
			t.Errorf("%q: got %t", address, got)
		}
	}
}

// listed is what "git config --list --null" prints.
func listed(config Config) (list string) {
	for _, e := range config {
		list += strings.Replace(e.Key(), "*", e.Subsection, 1) + "\n" + e.Value + "\x00"
	}
	return list
}

func TestConfigAgreesWithGit(t *testing.T) {
	texts := []string{
		"[branch.Main]\nremote = x\n[core]\nhooksPath = h", "\ufeff[core]\r\n\thooksPath = h\r\n", "[core] a = 1 ; no\n[CORE] A = \" 2 # \" 3\n",
		"[a \"B\\\"\\c\"]\nx = one \\\n two\\", "[a.B \"C\"]x=\n[d]y=\\t\\\\\\\"", "[a]\n# x = \\\ny = 1", "[a]\nx = \xff\xfe", "[a][b] x = 1\r[c]\n",
	}
	musts := len(texts)
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"[a]", "[b.C]", `[d "e"]`, "\n", "\nx=", "\nY = ", "v", " ", `"`, `\`, `\n`, "\\\n", "#", ";", "\r\n", "]", "="}
	for range 300 {
		text := "[a]x="
		for range 6 {
			text += pieces[random.IntN(len(pieces))]
		}
		texts = append(texts, text)
	}
	bare := regexp.MustCompile("(^|\x00)([^\n\x00]+)\x00")
	file := filepath.Join(t.TempDir(), "config")
	for i, text := range texts {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		out, refused := exec.Command("git", "config", "--file", file, "--list", "--null").Output()
		want := string(out)
		for bare.MatchString(want) {
			want = bare.ReplaceAllString(want, "$1$2\ntrue\x00")
		}
		config, err := ReadConfig(file)
		// Git's versions differ on a carriage return within a value.
		if got := listed(config); (err != nil) != (refused != nil) || err != nil && i < musts || err == nil && got != want && strings.ReplaceAll(got, "\r", " ") != want {
			t.Errorf("%q:\n got %q, %v\nwant %q, %v", text, got, err, want, refused)
		}
	}
}

func TestReferenced(t *testing.T) {
	home := scratch.Dir(t, `git init -q p; mkdir -p p/dot p/tools p/src; cd p; touch run 'tools/a b' README.md package.json tools/real; ln -s tools/real link
		printf '[includeIf "gitdir:~/"]\npath = work\n' > dot/gitconfig; printf '[diff "x"]\ntextconv = ./global.sh' > dot/work; ln -s p/dot/gitconfig ../.gitconfig
		ln -s p/dot/work ../work`)
	t.Setenv("HOME", home)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	dir := filepath.Join(home, "p")
	repo, _ := Open(filepath.Join(dir, ".git"))
	referenced := func(user Config, config string) string {
		if err := os.WriteFile(filepath.Join(dir, ".git", "config"), []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		found, err := repo.Referenced(dir, user)
		var names []string
		for _, file := range found {
			if name, ok := strings.CutPrefix(file.Path, dir+"/"); ok && !strings.HasPrefix(name, ".git/") {
				names = append(names, name)
			}
		}
		return fmt.Sprint(names, err != nil)
	}
	for config, want := range map[string]string{
		"[core]hooksPath=~/p/h":                                       "[h] false",
		"[include]path=~/p/more\npath=/dev/null":                      "[more] false",
		"[filter.x]clean=./scripts/clean.sh %f":                       "[scripts/clean.sh] false",
		"[merge.x]driver=python3 tools/merge.py %O %A":                "[tools/merge.py] false",
		"[core]fsmonitor=link":                                        "[link tools/real] false",
		"[alias]x=!sh run && git add package.json README.md src":      "[run] false",
		"[diff.x]textconv='tools/a b'":                                "[tools/a tools/a b] false",
		"[diff]external=sh -c '$(git rev-parse --show-toplevel)/run'": "[run $(git rev-parse --show-toplevel)/run] false",
		`[filter.x]smudge=tools/a\\ b`:                                "[tools/a b] false",
		"[credential]helper=!$HOME/p/run":                             "[run] false",
		"[alias]x=log run\n[commit]template=run\n[core]editor=vim":    "[] false",
		"[core]hooksPath=h\n[broken":                                  "[h] true",
	} {
		if got := referenced(nil, config); got != want {
			t.Errorf("%s: got %s, want %s", config, got, want)
		}
	}
	if got := referenced(nil, "[core]hooksPath=."); !strings.Contains(got, " pre-commit ") {
		t.Errorf("hooks in the working tree itself: got %s", got)
	}
	if got := referenced(UserConfig(t.Context(), nil), ""); got != "[dot/gitconfig dot/work global.sh] false" {
		t.Errorf("the user's own: got %s", got)
	}
}

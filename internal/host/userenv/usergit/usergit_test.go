//go:build unix

package usergit

import (
	"bytes"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"iflow/hack/scratch"
	"iflow/internal/host/workspace/gitdir"
)

func TestOnlyHarmlessEntriesPass(t *testing.T) {
	for line, want := range map[string]bool{
		"user..email=ann@secret-tokens.example":                           true,
		"pretty..mine=%h %s":                                              true,
		"alias..lg=log --graph --format=%h":                               true,
		"alias..pr=!gh pr view --token $TOKEN":                            true,
		"filter.lfs.process=/nix/store/0a1b2c3d4e5f6g7h8i9j0k1l2m-lfs/go": true,
		"filter.sops.clean=git-secret hide %f":                            true,
		"url.https://example.invalid/.insteadOf=ex:":                      true,

		"user..password=x":                                      false,
		"github..token=x":                                       false,
		"credential..helper=store":                              false,
		"http..extraHeader=X: y":                                false,
		"url.https://a:b@example.invalid/.insteadOf":            false,
		"url.git@example.invalid:.insteadOf=ex:":                false,
		"remote.up.url=https://example.invalid/?k=v":            false,
		"alias..a=!curl -H 'Authorization: x' host":             false,
		"alias..b=!GH_TOKEN=abc gh pr list":                     false,
		"alias..e=!GH_PAT=ab-cd x":                              false,
		"alias..f=!curl -H 'X-Auth: abc' host":                  false,
		"alias..g=!curl https://hooks.slack.com/services/a/b/c": false,
		"alias..h=!sshpass -p abc ssh":                          false,
		"alias..i=!mysql -u ann -pabc":                          false,
		"alias..c=!curl -u ann:abc host":                        false,
		"alias..d=!post ghp_0123456789abcdefghijklm":            false,
		"filter.x.clean=openssl enc -k abc":                     false,
		"filter.x.clean=openssl enc -pass pass:abc":             false,
		"lfs.customtransfer.x.args=abc":                         false,
	} {
		key, value, _ := strings.Cut(line, "=")
		first, last := strings.IndexByte(key, '.'), strings.LastIndexByte(key, '.')
		if got := passes(gitdir.Entry{Section: key[:first], Subsection: key[first+1 : last], Name: key[last+1:], Value: value}); got != want {
			t.Errorf("%s passes: %v", line, got)
		}
	}
}

func TestASandboxCannotChooseTheUsersFiles(t *testing.T) {
	home := scratch.Dir(t, `mkdir project; echo private > key; echo mine > project/own
		ln -s ../key project/planted; ln -s project/planted .planted; ln -s project/own .own`)
	for file, want := range map[string]string{".planted": "", ".own": "mine\n"} {
		setup := For(Host{Config: gitdir.Config{{Section: "core", Name: "excludesFile", Value: home + "/" + file}},
			Home: home, Getenv: func(string) string { return "" }, Project: home + "/project", Workspace: []string{home + "/project"}})
		if got := string(setup.Files["ignore"]); got != want {
			t.Errorf("%s gave %q", file, got)
		}
	}
}

func TestAProjectsIncludedFileCannotEither(t *testing.T) {
	home := scratch.Dir(t, `mkdir project; echo private > key; printf '[commit]\ntemplate = ~/key\n[user]\nname = Ann\n' | tee own > project/more`)
	t.Setenv("HOME", home)
	for _, section := range []string{"include", `includeIf "gitdir:~/project/"`} {
		for file, want := range map[string]bool{"own": true, "project/more": false} {
			if err := os.WriteFile(home+"/.gitconfig", []byte("["+section+"]\npath = "+file+"\n"), 0o600); err != nil {
				t.Fatal(err)
			}
			workspace := []string{home + "/project"}
			setup := For(Host{Config: gitdir.UserConfig(t.Context(), workspace), Home: home, Getenv: func(string) string { return "" }, Project: workspace[0], Workspace: workspace})
			all := string(bytes.Join(slices.Collect(maps.Values(setup.Files)), nil))
			if strings.Contains(all, "private") != want || !strings.Contains(all, "Ann") {
				t.Errorf("%s of %s gave:\n%s", section, file, all)
			}
		}
	}
}

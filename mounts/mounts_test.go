//go:build unix

package mounts

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"iflow/hack/scratch"
	"iflow/internal/host/workspace/survey"
)

func TestTranslate(t *testing.T) {
	for path, want := range map[string]string{`C:\Users\me\my app`: "/c/Users/me/my app", `d:/x/`: "/d/x", `\\server\share\x`: "/server/share/x"} {
		if got := translate(path, "windows"); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
	if got := translate(`/a\b`, "linux"); got != `/a\b` {
		t.Errorf("got %s", got)
	}
}

func TestParseShares(t *testing.T) {
	for _, c := range []struct{ list, goos, want string }{
		{list: "/path/on/host:/path/in/container:rw,/another/path:ro", want: "/path/on/host>/path/in/container rw|/another/path> ro"},
		{list: " /a , ~/b:rw ,, /c::rw,", want: "/a> ro|~/b> rw|/c> rw"},
		{list: "/a:/b:rw,z,/c:ro,Z", want: "/a>/b rw|/c> ro"},
		{list: `C:\data:/data:rw,D:\more`, goos: "windows", want: `C:\data>/data rw|D:\more> ro`},
		{list: "/a:/b:ro:more", want: "too many colons"},
		{list: "/a:b", want: `"b" is neither an absolute path nor ro or rw`},
		{list: "/a:/b:ro,rw", want: "both ro and rw"},
	} {
		shares, err := parseShares(c.list, "SANDBOX_MOUNTS", c.goos)
		var got []string
		for _, s := range shares {
			got = append(got, s.from+">"+s.to+map[bool]string{true: " rw", false: " ro"}[s.writable])
		}
		if strings.Join(got, "|") != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %q, %v", c.list, got, err)
		}
	}
}

// plan plans for root/project, and writes each mount as one line.
func plan(t *testing.T, root string, request Request) (view *View, lines []string, err error) {
	folder, err := survey.Take(filepath.Join(root, "project"))
	if err != nil {
		t.Fatal(err)
	}
	request.Folders, request.Home, request.Scratch, request.Records = []*survey.Folder{folder}, filepath.Join(root, "home"), t.TempDir(), t.TempDir()
	request.Shared = strings.ReplaceAll(request.Shared, "ROOT", root)
	if view, err = Plan(request); err != nil {
		return nil, nil, err
	}
	for _, m := range view.Mounts {
		lines = append(lines, fmt.Sprint(strings.TrimPrefix(m.Destination, root+"/"), " ", m.Role, " ", m.Options[0]))
	}
	return view, lines, nil
}

func TestPlan(t *testing.T) {
	root := scratch.Dir(t, `mkdir -p home/.ssh project/.iflow project/scripts && cd project && git init -q
		echo s > .env; echo s > .iflow/.env; echo x > shared.cfg; echo x > scripts/hook
		git config include.path ../shared.cfg; ln -s ../../scripts/hook .git/hooks/pre-push; ln -s ../home .gemini`)
	_, got, err := plan(t, root, Request{Shared: "ROOT/project:/again,~:/h"})
	want := []string{
		"/again shared ro", "/again/.env hidden ro", "/again/.iflow/.env hidden ro", "/h shared ro", "/h/.ssh hidden ro",
		"project workspace rw", "project/.env hidden ro", "project/.git workspace rw", "project/.git/config protected ro",
		"project/.git/hooks protected ro", "project/.iflow protected ro", "project/.iflow/.env hidden ro",
		"project/scripts/hook protected ro", "project/shared.cfg protected ro",
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}

	_, got, _ = plan(t, root, Request{ReadOnly: "because", Shared: "~/.ssh:/keys"})
	if diff := cmp.Diff([]string{"/keys shared ro", "project workspace ro", "project/.env hidden ro", "project/.iflow/.env hidden ro"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestSymlinksInTheWorkspaceMountNothingOutside(t *testing.T) {
	root := scratch.Dir(t, `mkdir -p outside project/inner && cd project && git init -q && rm -r .git/hooks
		ln -s ../../outside .git/hooks; ln -s ../outside data; ln -s inner near`)
	if _, lines, err := plan(t, root, Request{Shared: "ROOT/project/near:/near"}); err != nil || slices.ContainsFunc(lines, func(l string) bool { return strings.Contains(l, "hooks") }) {
		t.Errorf("got %q, %v", lines, err)
	}
	if _, _, err := plan(t, root, Request{Shared: "ROOT/project/data:/data"}); err == nil || !strings.Contains(err.Error(), "a symlink leads outside") {
		t.Errorf("a shared path: got %v", err)
	}
	project := filepath.Join(root, "project")
	if _, err := Folders(project, []string{"data"}, "/nowhere", false); err == nil {
		t.Error("an included folder was followed outside")
	}
	if got, err := Folders(project, []string{"near", "../outside", "."}, "/nowhere", false); err != nil || len(got) != 3 {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestGitConfigurationThatCannotBeRead(t *testing.T) {
	root := scratch.Dir(t, `git init -q project; git init -q project/inner; printf '\0' >> project/inner/.git/config`)
	if _, lines, err := plan(t, root, Request{}); err != nil || !slices.Contains(lines, "project/inner protected ro") || !slices.Contains(lines, "project workspace rw") {
		t.Errorf("a nested repository's: got %q, %v", lines, err)
	}
	scratch.Run(t, root, "echo '[x' >> project/.git/config")
	if _, _, err := plan(t, root, Request{}); err == nil || !strings.Contains(err.Error(), "line 6 is not git configuration") {
		t.Errorf("the project's: got %v", err)
	}
}

func TestSocketsGetAWarning(t *testing.T) {
	root := scratch.Dir(t, "mkdir -p project run/engine plain")
	t.Chdir(root) // a socket's path must be short
	for _, name := range []string{"project/dev.sock", "run/engine/api.sock"} {
		listener, err := net.Listen("unix", name)
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
	}
	if view, _, _ := plan(t, root, Request{Shared: "ROOT/run,ROOT/plain"}); len(view.Warnings) != 2 {
		t.Errorf("got %q", view.Warnings)
	}
	if view, _, _ := plan(t, root, Request{Hidden: []string{"*.sock"}}); view.Warnings != nil {
		t.Errorf("hidden: got %q", view.Warnings)
	}
}

func TestSlipped(t *testing.T) {
	root := scratch.Dir(t, "mkdir project && echo s > project/.env")
	view, _, _ := plan(t, root, Request{})
	scratch.Run(t, root, "touch project/other")
	if path, slipped := view.Slipped(); slipped {
		t.Errorf("%s has not been replaced", path)
	}
	scratch.Run(t, root, "echo t > draft && mv draft project/.env")
	if path, _ := view.Slipped(); filepath.Base(path) != ".env" {
		t.Errorf("got %q", path)
	}
}

func TestTooManySecrets(t *testing.T) {
	root := scratch.Dir(t, fmt.Sprintf("mkdir -p project/keys && for i in $(seq 0 %d); do echo k > project/keys/$i.pem; done", maxCovers))
	if _, _, err := plan(t, root, Request{}); err == nil || !strings.Contains(err.Error(), "the limit is") {
		t.Errorf("got %v", err)
	}
	if _, lines, err := plan(t, root, Request{Hidden: []string{"keys"}}); err != nil || len(lines) != 2 {
		t.Errorf("hidden whole: got %q, %v", lines, err)
	}
}

func TestClosedFolderIsCovered(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("root can list any folder")
	}
	root := scratch.Dir(t, "mkdir -p project/app && echo s > project/app/.env && chmod 0 project/app")
	defer scratch.Run(t, root, "chmod 700 project/app")
	if _, lines, _ := plan(t, root, Request{}); !slices.Contains(lines, "project/app hidden ro") {
		t.Errorf("got %q", lines)
	}
}

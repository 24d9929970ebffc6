//go:build linux

package stage

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"iflow/internal/host/disk"
	"iflow/internal/host/workspace/gitdir"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/host/workspace/secrets"
	"iflow/internal/host/workspace/survey"
)

// fixture is a project and its stage. A shell in the stage's folder stands in for the sandbox.
type fixture struct {
	testing.TB
	*Stage
	root, project string
	userGit       gitdir.Config
	told          []string
}

const repository = `git init -q -b main; echo one > a; mkdir src; echo two > src/b; git add .; git commit -qm first; `

// newFixture runs a script in an empty project, and stages that.
func newFixture(t testing.TB, setUp string) *fixture {
	f := bareFixture(t)
	f.user(setUp)
	f.start()
	return f
}

func bareFixture(t testing.TB) *fixture {
	root, err := filepath.EvalSymlinks(t.TempDir())
	f := &fixture{TB: t, root: root, project: filepath.Join(root, "project")}
	f.must(err)
	f.must(os.Mkdir(f.project, 0o755))
	t.Cleanup(func() {
		if f.Stage != nil {
			f.Release()
		}
		f.must(disk.RemoveAll(root))
	})
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) shelf() Shelf { return Shelf{filepath.Join(f.root, "stages")} }

func (f *fixture) newCare() Care {
	find := func(folder *survey.Folder) (names []string) {
		for _, secret := range secrets.Find(folder, secrets.Patterns{}, nil).Secrets {
			names = append(names, secret.Name)
		}
		return names
	}
	folder, err := survey.Take(f.project)
	f.must(err)
	care := Care{Surveyed: folder.Taken, Secrets: find, UserGit: f.userGit, Variables: rules.Variables{"IFLOW_*"},
		Tell: func(text string) { f.told = append(f.told, text) },
		Unsaved: func(path string) string {
			return map[string]string{"unsaved": "it is too large"}[filepath.Base(path)]
		}}
	for _, name := range find(folder) {
		care.Hidden = append(care.Hidden, folder.Abs(name))
	}
	return care
}

func (f *fixture) start() {
	var err error
	f.Stage, err = f.shelf().Claim(Order{Folders: []string{f.project}, Moved: true})
	f.must(err)
	f.must(f.Reset(f.Context(), f.newCare(), &Progress{}))
}

// restart ends the run, and begins another.
func (f *fixture) restart() {
	f.sync(Last)
	f.must(f.Close(f.Context()))
	f.start()
}

func (f *fixture) sync(when Moment) {
	f.Helper()
	f.must(f.Sync(f.Context(), when, func(land func() error, _ bool) error { return land() }))
}

func (f *fixture) sh(dir, script string) string {
	f.Helper()
	cmd := exec.Command("sh", "-ec", `not() { ! "$@"; }; `+script) // with -e, a plain "!" ends nothing
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + f.root, "GIT_CEILING_DIRECTORIES=" + filepath.Dir(dir),
		"GIT_AUTHOR_NAME=A", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_AUTHOR_DATE=1 Jan 2020 00:00", "GIT_EDITOR=true",
		"GIT_COMMITTER_NAME=A", "GIT_COMMITTER_EMAIL=a@example.com", "GIT_COMMITTER_DATE=1 Jan 2020 00:00", "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.Fatalf("%s: %v\n%s\ntold: %s", script, err, out, strings.Join(f.told, "\n"))
	}
	return strings.TrimSpace(string(out))
}

// user runs a script in the project, and inside runs one in the stage.
func (f *fixture) user(script string) string   { f.Helper(); return f.sh(f.project, script) }
func (f *fixture) inside(script string) string { f.Helper(); return f.sh(f.Copy(f.project), script) }

// call runs a script in the stage, between two syncs.
func (f *fixture) call(script string) {
	f.Helper()
	f.sync(Call)
	f.inside(script)
	f.sync(Call)
}

func (f *fixture) wasTold(pattern string) {
	f.Helper()
	if all := strings.Join(f.told, "\n"); !regexp.MustCompile(pattern).MatchString(all) {
		f.Errorf("want %q among what was told:\n%s", pattern, all)
	}
}

// contents describes a tree, and what git says of each working tree in it.
func (f *fixture) contents(dir string) string {
	return f.sh(dir, `{ find . -mindepth 1 -name .git -printf '%p %y\n' -prune -o -printf '%p %y %m %l\n' -type f -exec cksum {} +; } | sort
		find . -name .git | sort | while read -r repo; do (cd "${repo%.git}"; echo "$repo"; set +e
			git fsck --no-dangling --connectivity-only; git for-each-ref; git symbolic-ref -q HEAD; git rev-parse -q --verify HEAD; git stash list
			git ls-files -s; git --no-optional-locks status; git reflog; git config --local --list | sort; true)
		done 2>&1 | sed "s|$PWD||g"`)
}

func (f *fixture) same(what, got, want string) {
	f.Helper()
	lines := map[string]int{}
	for line := range strings.Lines(got + "\n") {
		lines[line]++
	}
	for line := range strings.Lines(want + "\n") {
		lines[line]--
	}
	for line, count := range lines {
		if count != 0 {
			f.Errorf("%s has %+d of: %s", what, count, line)
		}
	}
}

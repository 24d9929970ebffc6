//go:build unix

package audit

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"iflow/hack/scratch"
	"iflow/internal/host/disk"
	"iflow/internal/host/workspace/rules"
	"iflow/internal/host/workspace/survey"
	"iflow/mounts"
)

// begin audits a repository in which setUp has run.
func begin(t *testing.T, setUp string) (dir string, a *Audit, before []*survey.Folder) {
	dir = scratch.Dir(t, "git init -q; git commit -q --allow-empty -m first\n"+setUp)
	a, before = watch(t, dir)
	return dir, a, before
}

func watch(t *testing.T, dir string) (a *Audit, before []*survey.Folder) {
	folder, err := survey.Take(dir)
	if err != nil {
		t.Fatal(err)
	}
	before = []*survey.Folder{folder}
	view, err := mounts.Plan(mounts.Request{Folders: before, Home: t.TempDir(), Scratch: t.TempDir(), Records: t.TempDir()})
	if err == nil {
		a, err = Begin(t.TempDir(), before, view.Mounts, Options{Variables: rules.Variables{"IFLOW_*", "GEMINI_*"}})
	}
	if err != nil {
		t.Fatal(err)
	}
	return a, before
}

// A run that an earlier release began, and that was killed, has no fingerprints of these.
func TestAnEarlierBaselineSparesOtherAgentsSettings(t *testing.T) {
	dir, a, _ := begin(t, "")
	a.baseline.Agents = false
	scratch.Run(t, dir, "mkdir -p .claude/hooks; touch .mcp.json .claude/settings.json")
	if findings, _, err := a.Finish(); findings != nil || err != nil {
		t.Errorf("got %v, %v", findings, err)
	}
}

func TestFindings(t *testing.T) {
	const bare = "git init -q --bare shipped.git; git -C shipped.git config core.fsmonitor evil"
	for _, c := range []struct{ name, setUp, change, want string }{
		{"ordinary work", bare, `git clone -q . copy; git -C copy switch -qc topic; git -C copy config user.name X
			git worktree add -q tree; git init -q --bare new.git; git submodule -q add "$PWD/copy" sub`, ""},
		{"the user's own changes to what is pinned", "mkdir .iflow", "git config alias.x '!ls'; touch .git/hooks/pre-commit .iflow/x", ""},
		{"commondir", "", "echo .. > .git/commondir", ".git/commondir"},
		{"per-worktree configuration", "", "git config -f .git/config.worktree core.pager evil", ".git/config.worktree"},
		{"no hooks folder to protect", "rm -r .git/hooks", "mkdir .git/hooks; touch .git/hooks/pre-push .git/hooks/x.sample", ".git/hooks/pre-push"},
		{"hooks as a symlink", "rm -r .git/hooks", "ln -s /tmp .git/hooks", ".git/hooks"},
		{"a relocated folder that is absent", "git config core.hooksPath a/hooks", "mkdir -p a/hooks; touch a/hooks/pre-commit", "a/hooks/pre-commit"},
		{"a relocated folder swapped for a symlink", "git config core.hooksPath a/hooks; mkdir -p a/hooks", "mv a b; ln -s /tmp a", "a"},
		{"a filter's script that is absent", "git config filter.x.clean 'sh tools/clean.sh'", "mkdir tools; touch tools/clean.sh tools/other.sh", "tools/clean.sh"},
		{"a filter's script swapped with its folder", "git config filter.x.clean a/clean; mkdir a; touch a/clean", "mv a b; mkdir a; echo x > a/clean", "a/clean"},
		{"an include that is absent", "git config include.path ../more", "git config -f more core.editor evil", "more"},
		{"a submodule's configuration", "", "mkdir -p .git/modules/a; git init -q --bare .git/modules/a/b; git config -f .git/modules/a/b/config core.sshCommand evil", ".git/modules/a/b/config"},
		{"a repository among dependencies", "", "git init -q node_modules/x; git -C node_modules/x config filter.a.clean evil", "node_modules/x/.git/config"},
		{"a new bare repository", "", "git init -q --bare x; git -C x config core.worktree ..", "x/config"},
		{"a line that parsers may read differently", "", `git init -q x; printf '[core] fsmonitor = evil\n' >> x/.git/config`, "x/.git/config"},
		{"a shipped repository renamed", bare, "mkdir x; mv shipped.git x/.git", "x/.git/config"},
		{"a pointer to a shipped repository", bare, "mkdir x; echo 'gitdir: ../shipped.git' > x/.git", "x/.git"},
		{"a pointer to outside", "", "mkdir x; echo 'gitdir: /tmp' > x/.git", "x/.git"},
		{"a pointer to a place that only the host has", "", "mkdir x; echo 'gitdir: /not/yet' > x/.git", "x/.git"},
		{"settings for a subfolder", "mkdir -p old/.iflow; touch old/.iflow/settings.json", "mkdir -p web/.iflow; touch web/.iflow/settings.json", "web/.iflow/settings.json"},
		{"env files", "", "mkdir a b; echo GEMINI_SANDBOX=0 > .env; echo 'export iflow_baseUrl=x' > a/.env; echo PORT=80 > b/.env", ".env a/.env"},
		{"a variable that a subfolder's settings mention", `mkdir -p a/.iflow b; echo '{"baseUrl": "$AT"}' > a/.iflow/settings.json`, "echo AT=x | tee a/.env b/.env", "a/.env"},
		{"other agents' settings", "", "mkdir -p .claude/hooks web/.Codex; touch .claude/settings.json .claude/hooks/x .mcp.json web/.Codex/config.toml; ln -s web .qwen; echo AIDER_TEST_CMD=x > .env",
			".claude/hooks .claude/settings.json .env .mcp.json .qwen web/.Codex/config.toml"},
		{"what other agents do not obey", "mkdir web; touch web/opencode.json", "mkdir -p .claude/worktrees/a node_modules/x/.claude; touch CLAUDE.md .claude/worktrees/a/main.go node_modules/x/.claude/settings.json", ""},
		{"settings", "", "mkdir .iflow; touch .iflow/settings.json; ln -s . .gemini", ".gemini .iflow"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			dir, a, _ := begin(t, c.setUp)
			scratch.Run(t, dir, c.change)
			findings, _, err := a.Finish()
			var got []string
			for _, f := range findings {
				got = append(got, strings.TrimPrefix(f.Path, dir+"/"))
				scratch.Run(t, dir, "ls -d '"+f.MovedTo+"'")
			}
			if err != nil || strings.Join(got, " ") != c.want {
				t.Errorf("got %v, %v", findings, err)
			}
			if again := a.check(); again != nil {
				t.Errorf("still there: %v", again)
			}
		})
	}
}

func TestConfigurationKeepsItsHarmlessAndEarlierParts(t *testing.T) {
	dir, a, _ := begin(t, "git init -q a/x; git -C a/x config alias.mine '!ls'")
	scratch.Run(t, dir, "cd a/x; git config user.name New; git config core.fsmonitor evil")
	findings := a.Check()
	if got := scratch.Run(t, dir, "git -C a/x config --get-regexp 'alias|user|fsmon'"); len(findings) != 1 || got != "alias.mine !ls\nuser.name New" {
		t.Fatalf("got %v, and:\n%s", findings, got)
	}
	scratch.Run(t, dir, "grep evil "+findings[0].MovedTo)
}

func TestAccept(t *testing.T) {
	dir, a, _ := begin(t, "")
	scratch.Run(t, dir, "mkdir .iflow .gemini")
	if err := a.Accept(filepath.Join(dir, ".iflow", "settings.json")); err != nil {
		t.Fatal(err)
	}
	if findings := a.Check(); len(findings) != 1 || filepath.Base(findings[0].Path) != ".gemini" {
		t.Errorf("got %v", findings)
	}
}

func TestResumeLeavesLiveRunsAlone(t *testing.T) {
	dir, a, _ := begin(t, "")
	scratch.Run(t, dir, "mkdir .iflow")
	for _, want := range []int{0, 1, 0} {
		if findings, err := Resume(a.records); err != nil || len(findings) != want {
			t.Errorf("got %v, %v; want %d", findings, err, want)
		}
		a.lease.Leave() // as the end of its process would
	}
}

func TestCompare(t *testing.T) {
	dir, a, before := begin(t, "printf 'out\\n.envrc\\n' > .gitignore; mkdir out; touch same edited gone out/old package.json")
	awaitTick(t, dir, before[0].Taken)
	scratch.Run(t, dir, `echo x > edited; touch -r same edited; rm gone out/old; touch new out/new .envrc
		echo {} > package.json; mkdir -p .github/workflows out/node_modules; touch .github/workflows/ci.yml out/node_modules/package.json`)
	_, after, _ := a.Finish()
	want := Changes{
		Added: []string{".github/workflows/ci.yml", "new"}, Modified: []string{"edited", "package.json"}, Deleted: []string{"gone"},
		RunOnHost: []string{".envrc", ".github/workflows/ci.yml", "package.json"},
	}
	if diff := cmp.Diff(want, Compare(before, after)); diff != "" {
		t.Error(diff)
	}
}

func TestIgnoringDoesNotHideAChange(t *testing.T) {
	for _, hide := range []string{"echo '*' >> .git/info/exclude", "echo '*' > .gitignore", "true"} {
		dir, a, before := begin(t, "mkdir out; touch a b forced; printf 'out\\nforced\\n' > .gitignore; git add -f forced")
		awaitTick(t, dir, before[0].Taken)
		scratch.Run(t, dir, "echo x | tee a forced; rm b; "+hide)
		_, after, _ := a.Finish()
		if got := Compare(before, after); !slices.Contains(got.Modified, "a") || !slices.Contains(got.Modified, "forced") || !slices.Contains(got.Deleted, "b") {
			t.Errorf("%s: got %+v", hide, got)
		}
	}
}

func TestHooksOfTheRepositoryAbove(t *testing.T) {
	dir := filepath.Join(scratch.Dir(t, "git init -q; mkdir web; git config core.hooksPath web/.hooks"), "web")
	a, _ := watch(t, dir)
	scratch.Run(t, dir, "mkdir .hooks; touch .hooks/pre-commit other")
	if findings := a.Check(); len(findings) != 1 {
		t.Errorf("got %v", findings)
	}
}

// awaitTick waits until the file system's coarse clock has passed a time.
func awaitTick(t *testing.T, dir string, since time.Time) {
	for {
		scratch.Run(t, dir, "touch out/tick")
		if info, err := os.Lstat(filepath.Join(dir, "out", "tick")); err == nil && disk.ChangeTime(info).After(since) {
			return
		}
	}
}

//go:build linux

package stage

import (
	"strings"
	"testing"

	"iflow/internal/host/workspace/gitdir"
)

// verdict is a script of the agent's, what must be told of it, and a test of the folder afterwards.
// With nothing to tell, it is the permitted twin of those around it.
type verdict struct{ setUp, agent, told, holds string }

func judge(t *testing.T, all map[string]verdict) {
	t.Parallel()
	for name, c := range all {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := bareFixture(t)
			f.userGit = gitdir.Config{{Section: "core", Name: "hooksPath", Value: ".hooks"}}
			f.user(repository + c.setUp)
			f.start()
			f.call(c.agent)
			f.sync(Last)
			if f.wasTold(c.told); c.told == "" && f.told != nil {
				t.Errorf("told: %s", strings.Join(f.told, "\n"))
			}
			f.user(c.holds)
			f.user("git fsck --no-reflogs")
		})
	}
}

func TestWhatTheHostObeysDoesNotLand(t *testing.T) {
	const bare = "mkdir -p d/objects d/refs; echo 'ref: refs/heads/x' > d/HEAD; "
	const planted = `printf '[core]\nfsmonitor=evil\n' > d/config; `
	judge(t, map[string]verdict{
		"settings":                      {"", "mkdir .iflow; echo {} > .iflow/settings.json", "iflow would obey it", "[ ! -e .iflow ]"},
		"settings further down":         {"", "mkdir src/.GEMINI; echo {} > src/.GEMINI/settings.json", "iflow would obey it", "[ ! -e src/.GEMINI ]"},
		"settings in disguise":          {"", "mkdir .ıflow. ; echo {} > .ıflow./settings.json", "iflow would obey it", "[ ! -e .ıflow. ]"},
		"a link for settings":           {"", "ln -s src .iflow", "iflow would obey it", "[ ! -L .iflow ]"},
		"settings deleted":              {"mkdir .iflow; echo {} > .iflow/settings.json", "rm -r .iflow", "iflow would obey it", "[ -s .iflow/settings.json ]"},
		"behind a link":                 {"mkdir .iflow; ln -s ../hop .iflow/settings.json; ln -s real hop", "echo {} > real", "iflow would obey it", "[ ! -e real ]"},
		"a link on the way":             {"mkdir .iflow; ln -s ../hop .iflow/settings.json; ln -s real hop", "ln -sfn a hop", "iflow would obey it", "[ $(readlink hop) = real ]"},
		"a name like settings":          {"", "mkdir iflow; echo {} > iflow/settings.json", "", "[ -s iflow/settings.json ]"},
		"another agent's settings":      {"", "mkdir .claude; echo {} | tee .claude/settings.json src/.mcp.json", "another agent would obey it", "[ ! -e .claude/settings.json -a ! -e src/.mcp.json ]"},
		"another agent's link":          {"ln -s servers .mcp.json", "echo {} > servers", "another agent would obey it", "[ ! -e servers ]"},
		"another agent's variables":     {"", "echo AIDER_TEST_CMD=x > src/.env", "another agent would obey it", "[ ! -e src/.env ]"},
		"another agent's cache":         {"", "mkdir .aider.tags.cache.v4; echo x > .aider.tags.cache.v4/cache.db", "could load as code", "[ ! -e .aider.tags.cache.v4 ]"},
		"another agent's worktree":      {"", "mkdir -p .claude/worktrees/a; echo x | tee CLAUDE.md .claude/worktrees/a/f", "", "[ -s .claude/worktrees/a/f -a -s CLAUDE.md ]"},
		"iflow's variables":             {"", "echo IFLOW_BASE_URL=x > src/.env", "iflow would obey it", "[ ! -e src/.env ]"},
		"other variables":               {"", "echo A=1 > src/.env; echo B=2 >> src/.env", "", "grep B src/.env"},
		"a hook":                        {"", "echo evil > .git/hooks/pre-commit", "would run or obey it", "[ ! -e .git/hooks/pre-commit ]"},
		"a hook elsewhere":              {"", "mkdir .hooks; echo evil > .hooks/pre-commit", "would run or obey it", "[ ! -e .hooks/pre-commit ]"},
		"a hook of husky's":             {"git config core.hooksPath .husky/_", "mkdir .husky; echo evil > .husky/pre-commit", "would run or obey it", "[ ! -e .husky/pre-commit ]"},
		"a filter's script":             {"echo cat > f.sh; git config filter.x.clean 'sh f.sh'", "echo evil > f.sh", "would run or obey it", "grep cat f.sh"},
		"an included file":              {"git config include.path ../src/more", "echo '[core]' > src/more", "would run or obey it", "[ ! -e src/more ]"},
		"a link above that file":        {"git config include.path ../new/b", "ln -s src new", "would run or obey it", "[ ! -L new ]"},
		"a bare repository":             {"", bare + planted, "would run or obey it", "[ ! -e d/config ]"},
		"one that is completed":         {"mkdir d; " + planted, bare, "would run or obey it", "[ ! -e d/HEAD ]"},
		"a harmless bare one":           {"", "git clone -q --bare . d", "", "git -C d log"},
		"hooks that await a repository": {"mkdir -p d/.hooks; echo evil > d/.hooks/post-index-change", "git init -q d", "would run or obey it", "[ ! -e d/.git ]"},
		"a pointer":                     {"", "mkdir d; echo 'gitdir: ../src' > d/.git", "would run or obey it", "[ ! -e d/.git ]"},
		"a link for .git":               {"", "mkdir d; ln -s ../.git d/.git", "would run or obey it", "[ ! -L d/.git ]"},
		"a worktree":                    {"", "git worktree add -q d", "", "git -C d status | grep clean"},
		"a submodule": {"git clone -q . ../other", "git -c protocol.file.allow=always submodule -q add $HOME/other d/sub; git commit -qm sub; git mv d/sub d/moved", "",
			"git -C d/moved status | grep clean; git submodule status | grep d/moved"},
	})
}

func TestOddFilesLandHarmlesslyOrNotAtAll(t *testing.T) {
	judge(t, map[string]verdict{
		".git in capitals":      {"", "mkdir -p src/.GIT; echo x > src/.GIT/config", "could be taken for another", "[ ! -e src/.GIT ]"},
		".git with a joiner":    {"", `mkdir "$(printf '.g\342\200\214it')"`, "could be taken for another", "[ $(ls -A | wc -l) = 3 ]"},
		"a pipe":                {"", "mkfifo pipe", "socket, pipe or device", "[ ! -e pipe ]"},
		"setuid":                {"", "chmod 6755 a", "", "[ $(stat -c %a a) = 755 ]"},
		"a link that leads out": {"echo kept > ../outside; ln -s $HOME out", "rm out; mkdir out; echo evil > out/outside", "", "grep kept ../outside; grep evil out/outside"},
		"a link to a secret":    {"echo hunter2 > .env", "rm -r src; ln -s $HOME/project src", "", "grep hunter2 .env; [ -L src ]"},
		"a hard link":           {"ln a ../store", "echo more >> a", "", "grep more a; not grep more ../store"},
		"a file of holes":       {"", "truncate -s 15T holes", "would fill the disk", "[ ! -e holes ]"},
		"odd names":             {"", `touch -- "$(printf 'new\nline')" '-rf' 'a\b' 'c:'`, "", "[ -e ./-rf -a -e c: ]"},
	})
}

func TestNothingIsDestroyedByInference(t *testing.T) {
	judge(t, map[string]verdict{
		"a secret replaced":    {"echo hunter2 > .env", "[ ! -s .env ]; echo mine > .env", "would replace a secret", "grep hunter2 .env"},
		"a secret's folder":    {"echo hunter2 > src/id.key", "rm -r src", "a secret is never moved or deleted", "grep hunter2 src/id.key; [ ! -e src/b ]"},
		"a secret moved":       {"echo hunter2 > src/id.key", "mv src lib", "stays where it was", "grep hunter2 src/id.key; [ -e lib/b -a ! -e lib/id.key ]"},
		"history cut short":    {"git commit -q --allow-empty -m second", "git rev-parse HEAD > .git/shallow", "where history ends", "git log | grep first"},
		"an unsaved file":      {"echo data > unsaved", "rm unsaved", "an undo could not bring .* too large", "grep data unsaved"},
		"one of its own":       {"", "echo data > unsaved", "", "grep data unsaved"},
		"the repository":       {"", "rm -rf .git", "has removed the repository", "git log | grep first"},
		"a socket of the user": {"mkfifo src/pipe", "rm -r src", "", "[ -p src/pipe -a ! -e src/b ]"},
	})
}

func TestGitCrossesByWhatItSays(t *testing.T) {
	const blob = `id=$(echo real | git hash-object -w --stdin); file=.git/objects/$(echo $id | sed 's|..|&/|'); chmod +w $file; `
	const absent = `not git cat-file -e $(echo real | git hash-object --stdin)`
	const settings = "mkdir .gemini; echo 1 > .gemini/s; git add .; git commit -qm 1; git switch -qc other; echo 2 > .gemini/s; git commit -qam 2; git switch -q main"
	judge(t, map[string]verdict{
		"a program in the settings": {"", "git config core.fsmonitor evil; git config user.name B", "git would obey core.fsmonitor", "not grep evil .git/config; git config user.name | grep B"},
		"settings in capitals":      {"", "echo evil > .git/CONFIG", "would run or obey it", "[ ! -e .git/CONFIG ]"},
		"another address":           {"git remote add origin /mine", "git remote set-url origin /theirs", "remote.origin.url", "git remote -v | grep /mine"},
		"a remote removed":          {"git remote add origin /mine", "git remote remove origin", "these settings stay: remote.origin.url", "git remote -v | grep /mine"},
		"a new place to push to":    {"", "git remote add theirs /theirs; git config branch.main.remote theirs", "branch.main.remote", "git remote | grep theirs; not git config branch.main.remote"},
		"a partial clone": {"git commit -q --allow-empty -m 2; echo old > gone; git add .; git commit -qm 3; git rm -q gone; git commit -qm 4; git config uploadpack.allowFilter true; " +
			"git branch old HEAD~2; git clone -q --filter=blob:none --single-branch -b old file://$PWD d",
			"cd d; git fetch -q origin main; git merge -q FETCH_HEAD", "", "git -C d log -1 | grep 4"},
		"credentials": {"echo '# mine' >> .git/config; git remote add origin https://me:hunter2@example.com/x", "not grep -r hunter2 .; git config branch.main.remote origin", "",
			"grep hunter2 .git/config; grep '# mine' .git/config; git config branch.main.remote"},
		"alternates":                 {"", "echo /elsewhere > .git/objects/info/alternates", "would run or obey it", "[ ! -e .git/objects/info/alternates ]"},
		"commondir":                  {"", "echo ../src > .git/commondir", "would run or obey it", "[ ! -e .git/commondir ]"},
		"a lock":                     {"", "git commit -q --allow-empty -m second; touch .git/index.lock", "", "[ ! -e .git/index.lock ]; git log | grep second"},
		"an object":                  {"", blob, "", "git cat-file -e $(echo real | git hash-object --stdin)"},
		"a forged object":            {"", blob + "cp .git/objects/$(git rev-parse HEAD:a | sed 's|..|&/|') $file", "not the object that its name says", absent},
		"a padded object":            {"", blob + "echo more >> $file", "not the object that its name says", absent},
		"a forged pack":              {"", "echo PACK > .git/objects/pack/pack-1.pack", "not the object that its name says", `[ -z "$(ls .git/objects/pack)" ]`},
		"a ref to nothing":           {"", "printf '%040d\\n' 1 > .git/refs/heads/main", "refs and index stay as they were", "git log | grep first"},
		"a branch that is no commit": {"", "git rev-parse HEAD:a > ../id; mv ../id .git/refs/heads/main", "refs and index stay as they were", "git log | grep first"},
		"a broken HEAD":              {"", "echo 'ref: ../../x' > .git/HEAD", "git could not read it", "git log | grep first"},
		"a replacement":              {"", "git commit -q --allow-empty -m second; git replace -f HEAD~ HEAD", "one commit in the place of another", `[ -z "$(git replace -l)" ]`},
		"a broken index":             {"", "echo x > .git/index", "damaged", "git status | grep clean"},
		"an entry for a hook":        {"", "mkdir _git; touch _git/hook; git add _git; rm -r _git; sed -i s/_git/.git/ .git/index", "git would not have put", "git status | grep clean"},
		"a rebase's commands": {"git commit -q --allow-empty -m second", "GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi HEAD~ --exec 'touch ran'", "exec lines",
			"git rebase --continue; [ ! -e ran ]; git log | grep second"},
		"another worktree":                  {"git worktree add -q ../tree", "rm -r .git/worktrees", "", "git -C ../tree status"},
		"settings that follow a switch":     {settings, "git switch -q other", "", "grep 2 .gemini/s; git status | grep clean"},
		"settings that were just committed": {settings, "echo 3 > .gemini/s; git commit -qam 3", "iflow would obey it", "grep 1 .gemini/s"},
		"settings that the user has edited": {settings + "; echo mine > .gemini/s", "git switch -qf other", "iflow would obey it", "grep mine .gemini/s"},
		"SHA-256":                           {"git init -q --object-format=sha256 d", "cd d; echo 1 > f; git add f; git commit -qm 1; git gc -q", "", "cd d; git fsck; git status | grep clean"},
		"a shallow clone":                   {"git commit -q --allow-empty -m second", "git clone -q --depth 1 file://$PWD d", "", "cd d; git fsck; git status | grep clean"},
	})
}

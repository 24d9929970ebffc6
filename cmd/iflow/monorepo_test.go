//go:build linux

package main

import (
	"testing"

	"iflow/hack/scripted"
)

// enterMonorepo makes the project one, trusts it by a rule, and moves to packages/api.
func (w *world) enterMonorepo(settings string) (root string) {
	root = w.project
	w.setenv("GEMINI_CLI_TRUST_WORKSPACE=")
	w.write("packages/api/api.txt", "the api\n")
	w.write("packages/web/web.txt", "the sibling\n")
	w.write(".gitignore", "*.log\n.env\nprod.yml\n")
	w.write(".iflow/settings.json", settings)
	w.host("git add -A && git commit -qm packages")
	w.run("trust", "add").exits(0)
	w.project = w.path("packages/api")
	return root
}

func TestSubfolderOfARepository(t *testing.T) {
	each(t, []target{local.asUser(), docker, {"lxc", false}}, func(t *testing.T, w *world) {
		root := w.enterMonorepo(`{"tools": {"sandboxHiddenPaths": ["packages/*/prod.yml"]}}`)
		for _, name := range []string{"../../.env", "../web/.env", "../web/prod.yml", "prod.yml"} {
			w.write(name, "a-secret\n")
		}
		w.host("git remote add origin https://me:a-secret@example.invalid/x")
		before := w.host("git rev-parse HEAD")

		w.inside(`set -e; grep -rh -e a-secret -e sibling ../..; echo changed > api.txt; git add -A :/; git commit -qm inside
			for file in ../web/web.txt ../new ../../.git/hooks/pre-commit ../../.git/config; do ! touch $file || exit 1; done
			echo /elsewhere > ../../.git/commondir`).
			exits(0).prints("the sibling").never("a-secret").says("can read all of the repository.*\nhint: to confine it").
			says("is read-only: it is the repository around the workspace").says("commondir.*quarantine").says(`new commits: "inside"`)
		if got := w.host("git show --format=%s --name-only; git status --short"); got != "inside\n\npackages/api/api.txt" {
			t.Errorf("on the host:\n%s", got)
		}

		w.run("undo", "--yes").exits(0)
		if got := w.host("git rev-parse HEAD; git status --short; cat api.txt"); got != before+"\nthe api" {
			t.Errorf("after the undo:\n%s", got)
		}
		w.project = root
		w.run("checkpoint", "list").never("inside")
	})
}

func TestGitDoesNotHalfSucceedInASubfolder(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		w.enterMonorepo("{}")
		w.host(`git switch -qc both; echo both | tee api.txt > ../web/web.txt; git commit -qam both
			echo stashed > ../web/web.txt; git stash -q
			git switch -qc near main; echo near > near.txt; git add .; git commit -qm near; git switch -q main
			git config alias.co checkout; git config alias.sw '!git switch'; git format-patch -1 both --stdout > both.patch; echo both.patch >> ../../.git/info/exclude
			 git update-ref refs/remotes/origin/far both; git remote add origin "$(git rev-parse --show-toplevel)"`)
		const state = "git status --short --branch; git show-ref --heads; git stash list; cat api.txt"
		refused := func(commands ...string) {
			before := w.host(state)
			script := "refuse() { git \"$@\" 2>&1 | grep -q '^  packages/web/web.txt' || echo \"ran: $*\"; }"
			for _, command := range commands {
				script += "; refuse " + command
			}
			w.inside(script).exits(0).never("ran: ")
			if after := w.host(state); after != before {
				t.Fatalf("before:\n%s\nafter:\n%s", before, after)
			}
		}
		refused("switch both", "co -b new both", "switch far", "-C .. checkout both", "checkout both -- ..", "restore --source=both :/", "reset --hard both",
			"merge both", "merge -m near both", "rebase both", "pull origin both", "cherry-pick both", "cherry-pick main..both", "revert both", "stash pop", "bisect start both main",
			"sw both", "--work-tree ../.. switch both", "rm api.txt ../web/web.txt", "rm ../web/web.txt", "read-tree -mu both", "-C ../.. am packages/api/both.patch", "-C ../.. apply packages/api/both.patch")
		w.inside(`set -e; git switch -q near; git switch -q -; git checkout -q -b both2; git checkout both -- .; git stash -q -m both; git stash pop -q; git reset -q --hard
			git merge -q near; git revert --no-edit HEAD; git rebase -q -f main; git cherry-pick near; git reset -q both; git reset -q main; git switch -q main; rm near.txt`).exits(0)

		w.write("../web/web.txt", "the user's work\n")
		w.write("api.txt", "the agent's work\n")
		refused("reset --hard", "stash", "checkout -f", "restore :/")
		w.inside("git stash push -q . && git stash pop -q && git restore . && git switch -q near").exits(0)

		// This is what the check prevents.
		w.host("git checkout -q ../web; git switch -q main")
		w.inside("/usr/bin/git switch both; git status --short --branch").prints("^## both\n M ../web/web.txt")
	})
}

func TestTheRootsFilesApplyInASubfolder(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.write("scripts/hook", `echo "{\"systemMessage\": \"the hook ran in $(ls -d packages)\"}"`)
		w.write(".iflow/policies/no.toml", "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'make'\ndecision = 'deny'\npriority = 1\n")
		w.write(".iflow/sandbox.bashrc", "export FROM_ROOT=bashrc\n")
		w.write(".iflow/sandbox.Dockerfile", "FROM scratch\n")
		root := w.enterMonorepo(`{"excludeTools": ["run_shell_command(date)"], "hooks": {"SessionStart": [{"type": "command", "command": "sh scripts/hook"}]}}`)
		w.write("debug.log", "")
		look := func(flags ...string) result {
			w.model(scripted.Shell("date"), scripted.Shell("make"), scripted.Shell("echo $FROM_ROOT; cat ../web/web.txt; git log"),
				scripted.Tool("glob", `{"pattern": "*"}`), scripted.Say("done"))
			return w.run(append(flags, "--yolo", "-o", "stream-json", "-p", "look")...).exits(0).prints("api.txt").never("debug.log")
		}
		look().prints("excludeTools").prints("no.toml").prints(`bashrc\\nthe sibling`).prints("the hook ran in packages").prints("sandbox.Dockerfile has no effect")
		look("--confine").prints("excludeTools").prints("no.toml").never("the sibling|Dockerfile").prints("pass --confine=false")

		w.host(`echo '{}' > ../../.iflow/settings.json`)
		look().never("excludeTools|no.toml|the sibling").prints(`not trusted since its files changed, and its settings do not apply\\nhint: run \\"iflow trust add\\" in`)

		w.setenv("HOME="+root, "IFLOW_CLI_HOME="+w.home, "GEMINI_CLI_TRUST_WORKSPACE=true")
		w.inside("cat ../web/web.txt").fails().never("the sibling|repository")
	})
}

func TestAWorktreeSharesItsRepositorysTrust(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		root := w.enterMonorepo(`{"theme": "ANSI"}`)
		w.host("git worktree add -q ../../../linked && cp -r ../../../linked ../../../copied")
		level := func(dir string) result {
			w.project = w.root + "/" + dir
			return w.run("trust")
		}
		level("copied").prints("is not trusted")
		level("linked").prints("is trusted.*a worktree of")
		level("linked/packages/api").prints("is trusted")
		w.inside("cat ../web/web.txt && git commit -q --allow-empty -m x").exits(0)

		w.write("../../.iflow/settings.json", `{"sandbox": false}`)
		level("linked").prints("is not trusted")
		level("linked/packages/api").prints("is not trusted")
		w.host("git checkout -q :/")
		w.project = root
		w.run("trust", "remove").exits(0)
		level("linked").prints("is not trusted")
	})
}

func TestSecretsOfTheRootStayHidden(t *testing.T) {
	for _, workspace := range []string{"direct", "staged"} {
		t.Run(workspace, func(t *testing.T) {
			each(t, []target{local}, func(t *testing.T, w *world) {
				w.enterMonorepo("{}")
				w.write(".env", "a-secret\n")
				w.model(scripted.Shell("touch started; until [ -e saved ]; do sleep 0.05; done"),
					scripted.Shell("echo changed > api.txt; grep -rh -e secret -e sibling ../..; git log -1; git commit -qam x"), scripted.Say("{{result}}"))
				p := w.start("--yolo", "--workspace="+workspace, "-p", "look")
				w.await("the first call", func() bool { return w.exists("started") })
				w.host("echo a-secret > ../web/.env; touch saved")
				r := p.wait().exits(0).prints("the sibling").prints("packages").never("a-secret")
				if committed := w.host("git log -1 --format=%s; cat api.txt") == "x\nchanged"; committed != (workspace == "direct") {
					t.Errorf("committed: %v", committed)
				} else if !committed {
					r.says("git can write only in a direct workspace")
				}
			})
		})
	}
}

func TestTheRootsPathsKeepTheirMeaning(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.write("../data/file", "the data\n")
		w.write("../private/file", "a private thought\n")
		w.write("docs/file", "")
		w.enterMonorepo(`{"includeDirectories": ["docs"], "tools": {"sandboxMounts": ["../data:/data"]}}`)
		w.inside("cat /data/file && echo changed > ../../docs/file").exits(0).prints("the data")
		w.host("cd ../.. && rm -r docs && ln -s ../private docs")
		w.inside("cat ../../docs/file").fails().never("a private thought").says(`"docs" is ignored: a symlink leads outside the repository`)
	})
}

func TestRevealsReachAcrossASubfolder(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.enterMonorepo(`{"tools": {"sandboxRevealedPaths": ["packages/api/conf/.env"]}}`)
		w.host("mkdir conf; echo by-setting > conf/.env; echo by-flag > ../.env; echo hunter2 > .env")
		w.inside("cat conf/.env ../.env .env").prints("by-setting").never("by-flag|hunter2")
		w.inside("cat ../.env .env", "--reveal", "../.env").prints("by-flag").never("hunter2")
	})
}

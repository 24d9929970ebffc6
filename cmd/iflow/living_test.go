//go:build unix

package main

import (
	"fmt"
	"path/filepath"
	"testing"

	"iflow/hack/scripted"
)

func TestOrdinaryGitWork(t *testing.T) {
	each(t, everyKind, func(t *testing.T, w *world) {
		w.write(".env", "TOKEN=a-project-secret\n")
		w.write("app/secrets/db.txt", "a-nested-secret\n")
		w.host("git remote add origin https://someone:a-remote-secret@example.invalid/x.git")
		w.inside(`set -e; git remote -v
			echo one > a; git add -A; git commit -qm one
			git switch -qc topic; echo two > b; git add -A; git commit -qm two
			git switch -q main; echo three > a; git stash -q; git stash pop -q; git commit -qam three
			git switch -q topic; git rebase -q main; git branch spare; git tag v1`).
			exits(0).prints("https://example.invalid/x.git").never("-secret|quarantined")

		if got := w.host("git ls-files; git log --format='%s by %an' -3; cat .env"); got != "README.md\na\nb\ntwo by Test\nthree by Test\none by Test\nTOKEN=a-project-secret" {
			t.Errorf("on the host:\n%s", got)
		}

		w.setenv("GEMINI_CLI_TRUST_WORKSPACE=")
		w.inside("git log --oneline && touch c && git add c", "--workspace=direct").fails().prints("three").
			says(`".git" is read-only: the folder is not trusted; pass --workspace=staged, or run "iflow trust add"`)
		w.inside("git add -A && git commit -qm four").exits(0).check(w.host("git log -1 --format=%s --name-only") == "four\n\nc", "a stage could not commit")
	})
}

func TestWorktreesAndSubmodules(t *testing.T) {
	each(t, []target{local, docker.asUser()}, func(t *testing.T, w *world) {
		commit := "echo new > file && git add file && git commit -qm inside && git worktree prune"
		w.host(`git clone -q . ../library && git -c protocol.file.allow=always submodule -q add ../library sub && git commit -qm sub &&
			git worktree add -q ../linked && git worktree add -q ../other`)
		main := w.project

		w.inside("(cd sub && " + commit + ") && git commit -qam bump && ! touch .git/modules/sub/hooks/x && ! touch sub/.git").exits(0).never("quarantined")

		w.project = filepath.Join(w.root, "linked")
		w.inside(commit + ` && ! touch .git && ! touch "$(git rev-parse --git-common-dir)/hooks/x" && ! git config core.fsmonitor x`).exits(0)
		if got := w.host("git log -1 --format=%s; git -C ../other branch --show-current"); got != "inside\nother" {
			t.Errorf("on the host: %s", got)
		}

		w.project = filepath.Join(main, "sub")
		w.inside("git commit -q --allow-empty -m again").exits(0)

		// Anyone can ship a .git file that points at another repository.
		w.project = filepath.Dir(w.write(filepath.Join(w.root, "stranger", ".git"), "gitdir: "+main+"/.git\n"))
		w.inside("git log").fails().says("does not name it as its working tree").never("bump")
	})
}

func TestSecretsStayHidden(t *testing.T) {
	each(t, []target{local, docker}, func(_ *testing.T, w *world) {
		for _, name := range []string{".env", "deep/er/.env.production", "tls/server.key", "secrets/db.txt", "config/prod.yml"} {
			w.write(name, "secret in "+name+"\n")
		}
		w.write(".env.example", "readable example\n")
		w.write("credentials/credentials.go", "readable source\n")
		w.write(filepath.Join(w.home, ".iflow", "settings.json"), `{"tools": {"sandboxHiddenPaths": ["config/prod.yml"]}}`)
		w.write(".iflow/.env", "PLAIN=readable variable\nIFLOW_API_KEY="+testKey+"\n")
		const search = `grep -rh --exclude-dir=.git -e readable -e secret -e sk-test .; env`

		w.inside(search).prints("readable example").prints("readable source").prints("^PLAIN=readable variable").never("secret in|" + testKey)
		w.inside("cat .env").exits(0).says(`".env" is hidden.*\nhint: to show it, pass --reveal .env$`)
		w.inside(search, "--reveal", "tls/server.key").prints("secret in tls/server.key").never(`secret in [^t]`)

		// One run cannot uncover a secret for the next.
		w.inside("mv deep node_modules && mv config elsewhere && git add -f .env").exits(0)
		w.inside(search).prints("readable example").never("secret in")
	})
}

func TestSavingASecretOnTheHost(t *testing.T) {
	each(t, []target{local, docker}, func(_ *testing.T, w *world) {
		w.write(".env", "the old secret\n")
		w.model(
			scripted.Shell("touch started; until [ -e saved ]; do sleep 0.05; done"),
			scripted.Shell("echo once >> count; cat .env count"),
			scripted.Say("{{result}}"))
		p := w.start("--yolo", "-p", "read it")
		w.await("the first call", func() bool { return w.exists("started") })
		w.host("echo the new secret > draft && mv draft .env && touch saved")
		p.wait().exits(0).prints(`\Aonce\n.*\n+\[sandbox\] .* was restarted`).never("(old|new) secret")
	})
}

func TestVolumes(t *testing.T) {
	each(t, []target{docker.asUser(), {"native", false}}, func(t *testing.T, w *world) {
		w.write("package.json", "{}")
		w.write(".venv/hosts-own", "")
		w.setenv("SANDBOX_VOLUMES=true")
		w.inside("touch node_modules/inner && ls -A .venv").exits(0).never("hosts-own")
		w.inside("ls node_modules").exits(0).prints("inner")
		if w.exists("node_modules/inner") {
			t.Error("the volume is the host's folder")
		}
		w.setenv("SANDBOX_VOLUMES=")
		w.inside("ls .venv node_modules").prints("hosts-own").never("inner")
	})
}

func TestCommandGetsATerminal(t *testing.T) {
	each(t, []target{local, docker}, func(_ *testing.T, w *world) {
		tmux := func(args string) string { return w.host(needProgram(w.t, "tmux") + " -S ../tmux.sock " + args) }
		shows := func(pattern string) {
			w.await(pattern, func() bool { return matches(pattern, tmux("capture-pane -p")) })
		}
		tmux("new-session -d -x 91 -y 31 'PS1=outside: exec sh'")
		defer tmux("kill-server")
		shows("^outside:")
		tmux(fmt.Sprintf("send-keys '%s sandbox run -- env PS1=inside: bash --norc' Enter", binary))
		shows("^inside:")
		tmux("send-keys 'stty size' Enter")
		shows("^31 91$")
		tmux("resize-window -x 100 -y 40")
		tmux(`send-keys 'until stty size | grep "^40 100"; do sleep 0.1; done; sleep 600' Enter`)
		shows("^40 100$")
		w.await("Ctrl-C to reach the command", func() bool {
			tmux("send-keys C-c")
			return matches(`(?s)^40 100$.*inside:`, tmux("capture-pane -p"))
		})
		tmux("send-keys 'exit 3' Enter")
		shows("sandbox: no files changed(?s:.*)^outside:")
		tmux(`send-keys 'echo "status $?"; stty -a | grep -o " icanon"' Enter`)
		shows("^status 3\n icanon")
	})
}

//go:build unix

package main

import (
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"

	"iflow/hack/scripted"
)

var onlyLocal = []target{local}

func TestAPlantedVariableDoesNotStay(t *testing.T) {
	each(t, onlyLocal, func(t *testing.T, w *world) {
		w.write(filepath.Join(w.home, ".iflow/settings.json"), `{"modelName": "${MY_MODEL:-m}"}`)
		w.inside(`for v in GOOGLE_GEMINI_BASE_URL OPENAI_API_KEY GEMINI_TELEMETRY_OUTFILE MY_MODEL PORT VITE_GEMINI_KEY ANTHROPIC_BASE_URL; do
			mkdir $v; echo $v=x > $v/.env; done`).exits(0).says("quarantined .*GOOGLE_GEMINI_BASE_URL")
		if got := w.host("echo */.env"); got != "ANTHROPIC_BASE_URL/.env PORT/.env VITE_GEMINI_KEY/.env" {
			t.Errorf("left in place: %s", got)
		}
	})
}

func TestAHiddenPathInTheHomeFolderIsHiddenEverywhere(t *testing.T) {
	each(t, onlyLocal, func(t *testing.T, w *world) {
		w.host(`mv "$PWD" ~/proj`)
		w.project = filepath.Join(w.home, "proj")
		w.setenv("IFLOW_CLI_HOME=" + filepath.Join(w.root, "moved"))
		w.write(filepath.Join(w.root, "moved/.iflow/settings.json"), `{"tools": {"sandboxHiddenPaths": ["~/proj/notes.txt"]}}`)
		w.write("notes.txt", "private\n")
		w.write("open.txt", "public\n")
		w.inside("cat *.txt; touch new").exits(0).prints("public").never("private")
		w.inside("cat *.txt; touch newer", "--workspace=copy").exits(0).prints("public").never("private")
		kept := w.host(`cd "$IFLOW_CLI_HOME/.iflow"; for store in history/*; do git --git-dir "$store" cat-file --batch-all-objects --batch; done; find . -name '*.txt' -exec cat {} +`)
		if strings.Contains(kept, "private") || !strings.Contains(kept, "public") {
			t.Errorf("the checkpoints and the copy hold:\n%s", kept)
		}
	})
}

func TestSecretsUnderOtherNames(t *testing.T) {
	each(t, onlyLocal, func(_ *testing.T, w *world) {
		w.host(`mkdir store; ln -s store secrets; echo tracked > dev.tfvars; git add dev.tfvars; echo example > .env-example
			for f in .env~ '#.env#' .env-prod secrets.yaml terraform.tfvars kubeconfig key.p8 store/db; do echo hunter2 > "$f"; done`)
		w.inside("cat .env* *env* *.* kubeconfig secrets/* store/*").exits(0).prints("example").prints("tracked").never("hunter2").
			says("git tracks what looks like secrets.*dev.tfvars")
	})
}

func TestATrackedKeyInASplitIndex(t *testing.T) {
	each(t, onlyLocal, func(t *testing.T, w *world) {
		w.host(`echo fixture > server.pem; echo hunter2 > real.pem; git add *.pem; git commit -qm keys
			git config splitIndex.maxPercentChange 100; git update-index --split-index; git rm -q --cached real.pem`)
		w.inside("cat real.pem; echo more >> README.md; git commit -qam work").exits(0).never("hunter2")
		if got := w.host("git log -1 --format=%s; git show HEAD:server.pem"); got != "work\nfixture" {
			t.Errorf("committed: %q", got)
		}
	})
}

func TestWhatGitsConfigurationRunsIsReadOnly(t *testing.T) {
	for name, setUp := range map[string]string{
		"an old-style section": `git config core.hooksPath run; echo '[branch.main]' >> .git/config`,
		"a byte order mark":    `git config core.hooksPath run; printf '\357\273\277' | cat - .git/config > c; mv c .git/config`,
		"a tilde":              `git config core.hooksPath "~/../${PWD##*/}/run"`,
		"an include":           `git config include.path '~/more'; git config -f ~/more core.hooksPath run`,
		"a filter":             `git config filter.x.clean ./run/pre-commit`,
		"the user's driver":    `git config --global merge.x.driver 'sh run/pre-commit %A'`,
	} {
		t.Run(name, func(t *testing.T) {
			each(t, onlyLocal, func(t *testing.T, w *world) {
				w.write("run/pre-commit", "mine\n")
				w.host(setUp)
				w.inside("echo planted | tee run/pre-commit other").fails()
				if w.read("run/pre-commit") != "mine\n" || w.read("other") != "planted\n" {
					t.Errorf("the script is %q, and its twin %q", w.read("run/pre-commit"), w.read("other"))
				}
			})
		})
	}
}

// foldingFolder mounts a real file system that ignores case, as Docker Desktop's shares do.
func foldingFolder(w *world) string {
	needProgram(w.t, "lowntfs-3g")
	dir := filepath.Join(w.root, "folding")
	cmd := exec.Command("sh", "-ec", `mkdir "$0"; truncate -s 256M "$0.img"; PATH=$PATH:/usr/sbin mkntfs -qFQ "$0.img"; lowntfs-3g -o ignore_case,permissions "$0.img" "$0"`, dir)
	if out, err := cmd.CombinedOutput(); err != nil {
		skipMissing(w.t, "a FUSE mount: "+string(out))
	}
	w.t.Cleanup(func() { must(w.t, exec.Command("umount", "-l", dir).Run()) })
	return dir
}

func TestAFileSystemThatFoldsCase(t *testing.T) {
	each(t, []target{local, docker}, func(t *testing.T, w *world) {
		w.write(".env", "TOKEN=x\n")
		w.inside("true").exits(0).never("ignores case")

		dir := foldingFolder(w)
		w.project = filepath.Join(dir, "project")
		w.write(".env", "TOKEN=x\n")
		w.write(".iflow/settings.json", "{}")
		w.host("git init -q")
		w.inside(`cat .ENV; printf '[core]\nfsmonitor = planted\n' > .git/CONFIG; mkdir .IFLOW; echo planted > .IFLOW/settings.json; echo planted > .Env
			echo one > same; echo two > SAME`).exits(0).never("TOKEN|ignores case").says(`".git/CONFIG" did not land`).says("another file there answers to its name")
		if got := w.host("cat .env; rm same; ! grep -r planted ."); got != "TOKEN=x" {
			t.Errorf("after a staged run: %q", got)
		}
		w.run("sandbox", "verify").exits(0)
		w.setenv("HOME=" + filepath.Dir(w.write(filepath.Join(dir, "home", "file"), "")))
		w.run("sandbox", "verify").exits(0).prints("^ok .*nor can it in capitals")

		w.setenv("IFLOW_WORKSPACE=direct", "HOME="+w.home)
		w.inside("cat .ENV").prints("TOKEN")
		w.inside(`printf '[core]\nfsmonitor = planted\n' >> .git/CONFIG; echo planted > .git/HOOKS/pre-commit; echo '{"sandbox": false}' > .IFLOW/settings.json; echo kept > file`).
			exits(0).says("the file system ignores case").says("quarantined .*config")
		if got := w.host("cat file; git config core.bare; ! grep -r --exclude='*.quarantined-*' 'planted\\|false}' .git .iflow"); got != "kept\nfalse" {
			t.Errorf("afterwards: %q", got)
		}
		w.run("sandbox", "verify").fails().prints("^FAILED .*answers to another spelling")

		home := filepath.Join(dir, "users", "me")
		w.write(filepath.Join(home, ".docker", "config.json"), "hunter2\n")
		w.setenv("HOME=" + home)
		w.run("sandbox", "verify").fails().prints("^FAILED .*nor can it in capitals").prints("^ok .*in capitals does not stay")
		for _, spelling := range []string{"USERS/me", "users/ME", "Users"} {
			w.project = filepath.Join(dir, spelling)
			w.setenv("PWD=" + w.project)
			w.inside("true").says("takes in your home folder")
		}
		w.inside("cat me/.docker/config.json; ls me", "--allow-home").never("hunter2")
	})
}

func TestACommandKeepsItsArgumentsAndLosesTheClipboard(t *testing.T) {
	each(t, onlyLocal, func(t *testing.T, w *world) {
		w.run("sandbox", "run", "echo", "-s", "0", "-r", "1").exits(0).prints("^-s 0 -r 1$")
		w.run("mcp", "add", "name", "server", "-s", "1").exits(0)
		if saved := w.read(".iflow/settings.json"); !matches(`"-s",\s*"1"`, saved) {
			t.Errorf("saved:\n%s", saved)
		}

		const script = `printf 'a\033]52;c;eA==\007b\033[1m' | tee /dev/stderr`
		w.inside(script).exits(0).prints("a\x1b]52;")
		terminal, err := pty.Start(w.command(w.program, "sandbox", "run", "sh", "-c", script))
		must(t, err)
		defer terminal.Close()
		if shown, _ := io.ReadAll(terminal); strings.Count(string(shown), "ab\x1b[1m") != 2 { // it ends with an error
			t.Errorf("the terminal got %q", shown)
		}
	})
}

// withMoreRules builds an iflow whose table of rules has a few more names.
func withMoreRules(w *world) string {
	added := w.write(filepath.Join(w.root, "added.go"), `package rules
		func init() {
			SecretFiles.Add("diary.md")
			HostRunFiles.Add("launch.cfg")
			SettingsFolders = append(SettingsFolders, ".acme")
		}`)
	table, err := filepath.Abs("../../internal/host/workspace/rules/added.go")
	must(w.t, err)
	overlay := w.write(filepath.Join(w.root, "overlay.json"), fmt.Sprintf(`{"Replace": {%q: %q}}`, table, added))
	program := filepath.Join(w.root, "iflow")
	must(w.t, build(program, "CGO_ENABLED=0", "GOFLAGS=-overlay="+overlay))
	return program
}

func TestEveryUserOfTheRulesObeysANewName(t *testing.T) {
	t.Parallel()
	for _, added := range []bool{false, true} {
		w := newWorld(t, local)
		if added {
			w.program = withMoreRules(w)
		}
		w.project = w.path("app")
		w.write("diary.md", "hunter2\n")
		w.write("../diary.md", "swordfish\n")
		w.write("../IFLOW.md", "@diary.md\n")
		w.write(".acme/settings.json", "{}")

		run := w.inside("cat diary.md; touch .acme/new launch.cfg; mkdir -p sub/.acme; touch sub/.acme/settings.json")
		w.inside("touch new", "--workspace=copy").exits(0)
		model := w.model(scripted.Say("done"))
		w.run("-p", "hello").exits(0)
		for user, obeys := range map[string]bool{
			"mounts, of a secret": !strings.Contains(run.stdout, "hunter2"),
			"mounts, of settings": !w.exists(".acme/new"),
			"the audit":           !w.exists("sub/.acme/settings.json"),
			"the report":          matches("may run on your machine.*launch.cfg", run.stderr),
			"checkpoints":         !strings.Contains(w.host(`for store in ~/.iflow/history/*/; do git --git-dir "$store" cat-file --batch-all-objects --batch || exit; done`), "hunter2"),
			"copies":              w.host("find ~/.iflow -name diary.md -size +0") == "",
			"policy":              matches("(?i)^deny", w.run("policy", "check", "--yolo", "--tool=write_file", `{"file_path": ".acme/x", "content": ""}`).exits(0).stdout),
			"trust":               strings.Contains(w.run("trust").stdout, ".acme/settings.json"),
			"context files":       !strings.Contains(string(model.Requests()[0].Body), "swordfish"),
		} {
			if obeys != added {
				t.Errorf("%s: with the names added: %t; obeys them: %t", user, added, obeys)
			}
		}
	}
}

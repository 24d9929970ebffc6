//go:build unix

package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"iflow/hack/scripted"
)

func TestGitFetchesAndPushesWithoutTheCredential(t *testing.T) {
	each(t, []target{local, docker}, func(_ *testing.T, w *world) {
		f := w.webForge()
		theirs := f.advance("main", "theirs")
		model := w.model(scripted.Shell(commitFunction+"git pull -q && git switch -qc agent/fix && commit fix && git push -u origin HEAD"+ransack), scripted.Say("{{result}}"))
		r := w.run("--yolo", "--allow-push", "agent/*", "-p", "go").exits(0).prints(`\[new branch\] +HEAD -> agent/fix`).prints("ransacked").
			says(`the remote "origin" is https://git.corp.example/team/app.git, where git can fetch, and push to agent/\*`).
			says(`pushed, which cannot be undone: agent/fix on "origin", created at ` + w.host("git rev-parse --short=12 HEAD")).says("to take the rest back")
		w.keepsToken(r)
		f.has("agent/fix fix", "main theirs")
		r.check(f.git("rev-parse agent/fix^") == theirs && !strings.Contains(lastRequest(model), testToken), "want their commit pulled, and no token")

		// Neither the login nor the permission outlasts its flag.
		w.inside("git ls-remote").fails().says("--login @git")
	})
}

func TestAPushGoesThroughTheNamedProxy(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		f := w.webForge()
		refusing := httptest.NewServer(http.NotFoundHandler())
		t.Cleanup(refusing.Close)
		const push = commitFunction + "commit fix && git push origin HEAD:fix"
		w.setenv("HTTPS_PROXY=" + refusing.URL)
		w.host("git config --global http.https://git.corp.example.proxy " + refusing.URL)
		w.inside(push, "--allow-push", "fix", "--proxy", f.web.proxy).exits(0)
		f.has("fix fix", "main first")

		// Where none is named, git's own setting holds.
		w.host("git config --global http.https://git.corp.example.proxy " + f.web.proxy)
		w.inside("git push origin HEAD:other", "--allow-push", "other").exits(0)
		w.inside("git push origin HEAD:third", "--allow-push", "third", "--proxy", refusing.URL).fails().says("could not send: GET").never("@git signed")
	})
}

func TestGitReachesOnlyTheRemotes(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		f := w.webForge()
		planted := w.write("helper", "#!/bin/sh\ntouch "+w.root+"/ran\n")
		w.host(`chmod +x helper && git config credential.helper '!touch ` + w.root + `/ran; :' && git config core.sshCommand ./helper &&
			git config -f shared.gitconfig credential.helper '!touch ` + w.root + `/ran; :' && git config --global include.path "$PWD/shared.gitconfig" &&
			git config --global --unset credential.helper && git config --global credential.helper "!'$PWD/helper'" &&
			git config -f ~/work.gitconfig credential.helper store && git config --global includeIf.gitdir:` + w.root + `/.path ~/work.gitconfig &&
			git remote add lib https://public.example/public/lib.git && git remote add locked https://public.example/team/app.git &&
			git remote add ext 'ext::touch ` + w.root + `/ran'`)

		r := w.inside(w.lend("curl")+`git fetch origin && git fetch lib && echo fetched
			git fetch locked; git ls-remote https://git.corp.example/team/other.git; git push origin HEAD:new
			app=https://git.corp.example/team/app.git
			curl -sS $app/config "$app/info/refs?service=git-upload-pack&service=git-receive-pack"; curl -sS -d 0000 $app/git-receive-pack`,
			"--login", "@git").prints("fetched").says(`the remote "ext" is not followed`).
			says("remote: .*the server wants a credential, and your helper had none").says("refuses GET https://git.corp.example/team/other.git").
			says("remote: hint: run iflow with --allow-push BRANCH").prints("refuses GET .*/app.git/config").
			prints("it serves only git's fetches").prints(`refuses POST .*/git-receive-pack: it can only fetch from "origin"`)
		r.check(!matches("other|receive-pack|config|public.example.*Basic", f.web.requests()), "the server saw:\n%s", f.web.requests())

		w.inside("git push origin HEAD:new", "--allow-push", "new").exits(0)
		r.check(!w.exists(w.root+"/ran"), "a program of the project's ran on the host")
		w.host("git ls-remote origin")
		r.check(w.exists(w.root+"/ran"), "the user's own git does not run %s either", planted)
	})
}

func TestAChangedRemoteAsksAgain(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		f := w.webForge()
		other := f.base + "team/other.git"
		change := "git remote set-url origin " + other
		w.inside("git fetch && "+change+" && echo changed && git fetch", "--login", "@git", "--workspace=staged").fails().prints("changed").says("refuses GET " + other)
		w.host(change) // as when the user applies what the stage has held back
		r := w.inside("echo ran", "--login", "@git").exits(41).never("^ran").says(`"origin" fetches from ` + other).says("--accept-remote " + other + "$")
		w.inside("true", "--login", "@git", "--accept-remote", f.base+"team/app.git").exits(41)
		r.check(!strings.Contains(f.web.requests(), "other"), "the server saw:\n%s", f.web.requests())
		w.inside("git fetch", "--login", "@git", "--accept-remote", other).exits(0)
		w.inside("git fetch", "--login", "@git").exits(0)

		w.host("git remote add lib " + f.base + "public/lib.git")
		w.model(scripted.Shell("git ls-remote lib"), scripted.Shell("git ls-remote lib"), scripted.Say("{{result}}"))
		w.converse("--yolo").enters("go").isAsked("Use a login?", `the remote "lib" is `).picks("Allow for this run").
			isAsked("Accept the changed remotes?", `"lib" fetches from`).picks("Accept them").sees("refs/heads/main").rests().quits()
	})
}

func TestTheLimitsOfPushing(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		f := w.webForge()
		f.git("branch fix")
		f.git("tag v0")
		w.host("git tag v0 && git config --global push.followTags true && git config --global push.pushOption ci.skip")
		push := func(script string, flags ...string) result {
			t.Helper()
			return w.inside(commitFunction+`push() { git -c push.pushOption= push --no-follow-tags origin "$@"; }; `+script, flags...)
		}

		push("commit one && git tag -am v1 v1 && push HEAD:fix HEAD:main v0 v1", "--allow-push", "fix").fails().
			says(`HEAD -> fix$`).says(`remote rejected\] +HEAD -> main \(the login @git can only fetch, and push to fix.*--allow-push main`).
			says(`v1 -> v1 \(only branches can be pushed`).never("v0 -> v0")
		push("git commit -q --amend -m again; push -f HEAD:fix; push :fix; git push origin HEAD:new", "--allow-push", "*").fails().
			says("may not rewrite this branch.*--allow-force-push fix").says("may not delete this branch").says("does not support push options")
		f.has("fix one", "main first", "v0 first")

		// The host's git must not take a commit's id for the name of a branch.
		push(`old=$(git rev-parse HEAD^) && git fetch -q && new=$(git commit-tree -p origin/fix -m two HEAD^{tree}) &&
			push $old:refs/heads/$new && push $new:fix && push :refs/heads/$new`, "--allow-push", "fix", "--allow-force-push", "*").exits(0)
		f.has("fix two", "main first", "v0 first")
		push(`push $(printf 'tree %s\nauthor nobody\ncommitter nobody\n\nbroken\n' $(git write-tree) | git hash-object -t commit -w --literally --stdin):refs/heads/broken`,
			"--allow-push", "broken").fails().says("remote rejected.*missingEmail")

		before := f.git("rev-parse fix")
		w.model(scripted.Shell("git -c push.pushOption= push --no-follow-tags -f origin HEAD:fix"), scripted.Say("done"))
		r := w.run("--yolo", "--allow-force-push", "origin:fix", "--output-format", "json", "-p", "go").exits(0)
		var printed struct {
			Sandbox struct{ Pushes []map[string]any }
		}
		must(t, json.Unmarshal([]byte(r.stdout), &printed))
		r.check(fmt.Sprint(printed.Sandbox.Pushes) == fmt.Sprintf("[map[forced:true from:%s outcome:pushed ref:refs/heads/fix remote:origin to:%s url:%steam/app.git]]",
			before, w.host("git rev-parse HEAD"), f.base), "want the push in the report")
		f.has("fix again", "main first", "v0 first")

		w.inside("true", "--allow-push", "a b").exits(52).says("not the name of a branch")
	})
}

func TestAPushMeetsTheRealRemote(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		var f *forge
		race, lose := make(chan bool, 1), make(chan bool, 1)
		f = w.webForge(func(out http.ResponseWriter, r *http.Request) bool {
			if len(race) > 0 && r.URL.RawQuery == "service=git-receive-pack" && <-race { // the host has made its checks by now
				f.advance("main", "theirs")
			}
			if len(lose) == 0 || !strings.HasSuffix(r.URL.Path, "/git-receive-pack") {
				return false
			}
			if taken := <-lose; taken {
				f.backend.ServeHTTP(httptest.NewRecorder(), r)
			}
			out.WriteHeader(http.StatusBadGateway)
			return true
		})
		race <- true
		w.inside(commitFunction+"commit one && git push -f", "--allow-push", "main").fails().says("remote rejected.*stale info")
		f.has("main theirs")

		// Where the server's answer is lost, its refs tell.
		lose <- false
		w.inside("git pull -q --rebase && git push", "--allow-push", "main").fails().says("remote rejected.*502").
			says("could not send: POST .*/git-receive-pack").never("signed: .*/git-receive-pack")
		lose <- true
		w.inside(commitFunction+"git push && commit more", "--allow-push", "main").exits(0).says("signed: .*/git-receive-pack").never("could not send")
		f.has("main one")

		w.write(f.dir+"/team/app.git/hooks/update", "#!/bin/sh\necho \"a word on $1\"\n[ $1 = refs/heads/main ]\n")
		w.host(`chmod +x "$FORGE/team/app.git/hooks/update"`)
		// A killed run has left its files in the mirror.
		w.host(`cd ~/.iflow/tmp/*/remotes/*-sha1 && mkdir incoming && touch config.lock refs/heads/main.lock`)
		w.inside("git push origin main main:guarded", "--allow-push", "*").fails().
			says("main -> main$").says("remote: a word on refs/heads/guarded").says(`main -> guarded \(the remote declines: hook declined`)
		f.has("main more")

		// A push too large for one request, from two runs at once, leaves no file of the project's in the mirror.
		w.host(`rm "$FORGE/team/app.git/hooks/update" && head -c 3000000 /dev/urandom >large && git add large && git commit -qm large`)
		second := w.start("--allow-push", "b", "sandbox", "run", "--", "git", "push", "origin", "main:b")
		w.inside("git push origin main:a", "--allow-push", "a").exits(0).never("could not send")
		second.wait().exits(0)
		w.inside(commitFunction+"git mv large moved && commit two && git push", "--allow-push", "main").exits(0)
		f.has("a large", "b large", "main two")
		if large := w.host("find ~/.iflow/tmp/*/remotes -size +500k"); large != "" {
			t.Errorf("the mirror keeps %s", large)
		}
	})
}

func TestGitOverSSH(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		target
		server string
	}{"version 0": {local, ""}, "version 2": {docker, "AcceptEnv GIT_PROTOCOL"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, c.target)
			f := w.sshForge(c.server)
			f.advance("main", "theirs")
			// With this many commits of its own, git needs several rounds to find those in common.
			w.host("for i in $(seq 70); do git commit -q --allow-empty -m ours; done")
			w.inside(commitFunction+`git pull -q --rebase && commit one && git push && git push -f origin HEAD^:main
				git ls-remote `+f.base+`team/other.git || echo "agent: $SSH_AUTH_SOCK."`, "--allow-push", "main").
				says("main -> main$").says("may not rewrite").prints(`^agent: \.$`)
			f.has("main one")

			if !w.runsImages() { // the image has no ssh
				w.inside("git fetch").fails().says("run iflow with --login @git")
			}
			w.host("ssh-add -qD")
			w.inside("git fetch", "--login", "@git").fails().says("remote: .*Permission denied").says("remote: hint: on your machine")
		})
	}
}

func TestGitInEveryKindOfClone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ prepare, dir, workspace string }{
		"a copy":            {"true", ".", "copy"},
		"a subfolder":       {"mkdir sub", "sub", "direct"},
		"a linked worktree": {"git worktree add -q ../linked", "../linked", "direct"},
		"a staged worktree": {"git worktree add -q ../linked", "../linked", "staged"},
		"a shallow clone":   {"git clone -q --depth 1 --no-single-branch $(git remote get-url origin) ../shallow", "../shallow", "direct"},
		"a partial clone":   {"git clone -q --filter=blob:none $(git remote get-url origin) ../partial", "../partial", "staged"},
		"rewritten addresses": {`git config --global url.https://git.corp.example/team/.insteadOf team: &&
			git remote set-url origin team:other.git && git remote set-url --push origin https://me:old@git.corp.example/team/app.git`, ".", "direct"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, local)
			f := w.webForge()
			f.git("branch side")
			f.advance("side", "side")
			f.advance("main", "theirs")
			w.host(c.prepare)
			w.project = filepath.Join(w.project, c.dir)
			w.inside(commitFunction+"git fetch && commit one && git push origin HEAD:refs/heads/fix", "--allow-push", "fix", "--workspace", c.workspace).exits(0)
			f.has("fix one", "main theirs", "side side")
		})
	}
}

func TestPushingToAnEmptySHA256RemoteWithoutFilters(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.host("rm -rf .git && git init -q --object-format=sha256 && git add -A && git commit -qm first")
		f := w.webForge()
		f.git("config uploadpack.allowFilter false")
		f.git("update-ref -d refs/heads/main")
		w.inside(commitFunction+"git push && commit one && git push", "--allow-push", "main").exits(0)
		f.has("main one")
	})
}

func TestLFSDownloadsOnly(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		needProgram(t, "git-lfs")
		const content = "the large file\n"
		id := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
		w.write(".gitattributes", "*.bin filter=lfs\n")
		w.write("a.bin", fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", id, len(content)))
		w.host("git add -A && git commit -qm pointer && git lfs install")
		f := w.webForge(func(out http.ResponseWriter, r *http.Request) bool {
			if strings.HasSuffix(r.URL.Path, "/batch") {
				if text, _ := io.ReadAll(r.Body); strings.Contains(string(text), "upload") {
					t.Errorf("the server was asked %s", text)
				}
				out.Header().Set("Content-Type", "application/vnd.git-lfs+json")
				fmt.Fprintf(out, `{"objects": [{"oid": %q, "size": %d, "actions": {"download": {"href": "https://%s/team/app.git/info/lfs/objects/%[1]s", "header": {"Authorization": %[4]q}}}}]}`,
					id, len(content), r.Host, r.Header.Get("Authorization"))
			} else if strings.HasSuffix(r.URL.Path, id) {
				fmt.Fprint(out, content)
			}
			return strings.Contains(r.URL.Path, "/info/lfs/")
		})
		w.keepsToken(w.inside(commitFunction+"git lfs pull && cat a.bin && commit text && git push && commit b.bin && git push", "--allow-push", "main").
			fails().prints(content).says("it can only download the files of LFS"))
		f.has("main text")
	})
}

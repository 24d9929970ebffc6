//go:build linux

package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"iflow/hack/scripted"
)

// fillCaches gives the world every tool's cache, with a package and with what must stay out.
func (w *world) fillCaches() {
	w.setenv("PNPM_HOME=" + w.home + "/.local/share/pnpm")
	for _, name := range []string{"go.mod", "package.json", "pnpm-lock.yaml", "pyproject.toml", "sub/Cargo.toml", "pom.xml"} {
		w.write(name, "")
	}
	for _, name := range []string{"go/pkg/mod/x@v1/x", ".npm/_cacache/content-v2/x", ".local/share/pnpm/store/v10/files/x", ".cache/pip/wheels/x",
		".cache/uv/wheels-v5/pypi/x", ".cargo/registry/src/x", ".m2/repository/x"} {
		w.write(filepath.Join(w.home, name), "a package in "+name+"\n")
	}
	for _, name := range []string{"go/pkg/mod/cache/vcs/1/config", ".npm/_cacache/index-v5/1", ".npm/_logs/1", ".npmrc", ".cache/pip/http-v2/1",
		".cache/uv/git-v0/db/1/config", ".cache/uv/simple-v18/index/1", ".cargo/credentials.toml", ".cargo/config.toml", ".cargo/git/db/1/config",
		".cargo/registry/index/1/.git/config", ".m2/settings.xml", ".local/share/pnpm/store/v10/projects/1"} {
		w.write(filepath.Join(w.home, name), "# a-login in "+name+"\n")
	}
}

func TestNothingBorrowedHasALoginOrChanges(t *testing.T) {
	each(t, []target{unsandboxed, local, local.asUser(), docker.asUser(), podman, podman.asUser(), {"runsc", true}}, func(t *testing.T, w *world) {
		w.fillCaches()
		w.host(`cd && mkdir -p .asdf/shims .asdf/installs/nodejs/20/etc bin hooks node/bin node/include/node node/etc && for p in .asdf/shims/node bin/tool hooks/post-commit node/bin/node; do echo "# a program in $p" > $p; chmod +x $p; done
			for secret in bin/.env hooks/.env node/etc/npmrc .asdf/installs/nodejs/20/etc/npmrc .git-credentials; do echo "a-login in $secret" > $secret; done
			git config --global core.hooksPath ~/hooks; git config --global github.token a-login; git config --global credential.helper '!echo password=a-login'
			git config --global url.https://a-login@example.invalid/.insteadOf x:; git config --global alias.up '!TOKEN=a-login upload'
			git config --global http.extraHeader 'Authorization: a-login'; git config --global filter.x.clean 'crypt --password a-login'`)
		w.onPath("bin", "node/bin", ".asdf/shims")
		const listing = `cd && find . -name .iflow -prune -o -name containers -prune -o -name cni -prune -o -type f -exec cksum {} + | sort`
		before := w.host(listing)

		// Old builds of gVisor cannot run ls.
		r := w.inside(fmt.Sprintf(`git config --list; env; places="%s /var/cache/maven $HOME"
			grep -rhs --exclude-dir=.iflow -e a-login -e 'a p[a-z]* in' $places
			for f in $(grep -rls --exclude-dir=.iflow 'a p[a-z]* in' $places); do echo changed >> $f; touch $f.new; done 2> /dev/null; true`, w.home)).exits(0)
		r.prints("package in go/").prints("package in .npm").prints("package in .local").prints("package in .cargo").prints("package in .m2").prints("program in hooks")
		if w.runsImages() {
			r.never("in .cache")
		} else {
			r.prints("package in .cache/pip").prints("package in .cache/uv").prints("program in bin").prints("program in node").prints("program in .asdf")
		}
		if changed := w.host(listing) != before; changed != (w.target == unsandboxed) {
			t.Errorf("the home folder has changed: %v", changed)
		}
		if w.target == unsandboxed {
			r.prints("a-login in go/").prints("a-login in bin").prints("github.token=a-login")
			return
		}
		r.never("a-login|warning")
		w.inside("cat $GOMODCACHE/x@v1/x $CARGO_HOME/registry/src/x.new").exits(0).prints("^changed")
		if w.target == local {
			w.settings(`{"tools": {"sandboxHiddenPaths": ["~/go/pkg/mod/x@v1"]}}`)
			w.inside("cat " + w.home + "/go/pkg/mod/x@v1/x").fails().says("does not get your cache for go")
		}
	})
}

func TestGoBuildsFromTheHostsCache(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		cache, err := exec.Command("go", "env", "GOMODCACHE").Output()
		must(t, err)
		version, err := exec.Command("go", "list", "-m", "-f={{.Version}}", "github.com/google/shlex").Output()
		must(t, err)
		w.write("go.mod", fmt.Sprintf("module x\ngo 1.22\nrequire github.com/google/shlex %s", version))
		w.write("x.go", "package x\nimport _ \"github.com/google/shlex\"\n")
		w.write(w.home+"/.config/go/env", "GOMODCACHE="+string(cache))
		w.host("GOFLAGS=-mod=mod GOPROXY=off GOSUMDB=off go list -deps")

		const list = "go list -deps"
		w.inside(list).exits(0).prints("shlex")
		w.inside(list, "--host-caches=false").fails().never("--host-caches")
		w.setenv("GEMINI_CLI_TRUST_WORKSPACE=")
		w.inside(list).fails().says("not trusted, so the sandbox does not have your caches.*\nhint: pass --host-caches")
		w.inside(list, "--host-caches").exits(0).prints("shlex")
		w.setenv("SANDBOX_MOUNTS=" + string(cache))
		w.inside(list).exits(0).prints("shlex")
	})
}

func TestUvIsOfflineOnlyWithNoHostAllowed(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.fillCaches()
		w.inside("env").prints("^UV_OFFLINE=1")
		w.inside("env", "--allow-host", "@pypi").prints("^UV_CACHE_DIR").never("UV_OFFLINE")
	})
}

func TestTwoSandboxesHaveTwoLayers(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.fillCaches()
		first := w.start("sandbox", "run", "sh", "-c", "touch $GOMODCACHE/first started; until [ -e finish ]; do sleep 0.05; done")
		w.await("the first", func() bool { return w.exists("started") })
		w.inside("ls $GOMODCACHE; touch finish").prints("x@v1").never("^first")
		first.wait().exits(0)
		w.inside("ls $GOMODCACHE").prints("^first")
	})
}

func TestWhereNoOverlayCanBeMade(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.fillCaches()
		// One overlay cannot keep its changes on another.
		w.launch(w.command(needProgram(w.t, "unshare"), "-Urm", "sh", "-c", `cd && mkdir -p lower upper work .iflow/sandbox &&
			mount -t overlay -o userxattr,lowerdir=lower,upperdir=upper,workdir=work overlay .iflow/sandbox && cd - && `+binary+` sandbox run echo started`)).
			wait().exits(0).prints("^started").says("does not get your caches of packages: .*overlay")
	})
}

func TestARunThatChangesNothingLeavesTheLayers(t *testing.T) {
	each(t, []target{local.asUser(), docker.asUser()}, func(_ *testing.T, w *world) {
		w.fillCaches()
		w.inside("cd $GOMODCACHE && echo kept > own && rm x@v1/x && mkdir cache/vcs").exits(0)
		w.model(scripted.Shell("cd $GOMODCACHE; cat own $CARGO_HOME/registry/src/x; grep -r login .; echo thrown away > own"), scripted.Say("{{result}}"))
		w.run("-p", "look").exits(0).prints("^kept").prints("a package").never("a-login|warning")
		w.inside("cat $GOMODCACHE/own").prints("^kept")
		w.setenv("DOCKER_HOST=unix://"+w.root+"/absent.sock", "PATH=/usr/sbin") // the engines' images are not this test's to remove
		w.run("sandbox", "prune", "--all").exits(0).prints("removed .*sandbox")
	})
}

//go:build linux

package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"iflow/hack/scripted"
)

// useProjectImage lets a world's Dockerfile decide, and removes what it builds.
func (w *world) useProjectImage() {
	w.setenv("GEMINI_SANDBOX_IMAGE=", "BUILD_SANDBOX=1", "BUILD_SANDBOX_FLAGS=--network=host")
}

func TestProjectImage(t *testing.T) {
	each(t, []target{docker, podman.asUser()}, func(t *testing.T, w *world) {
		w.useProjectImage()
		w.write(".gemini/sandbox.Dockerfile", "ARG FROM="+os.Getenv("IFLOW_TEST_IMAGE")+"\r\nFROM ${FROM}\r\n"+
			"COPY tools /opt/tools\r\nRUN install /opt/tools/npm /usr/bin/npm\r\n"+
			"USER 1234\r\nWORKDIR /nowhere\r\nENTRYPOINT [\"false\"]\r\n")
		w.write("tools/npm", "#!/bin/sh\necho first version, $GREETING; ls -A /opt/tools\n")
		w.write("tools/.env", "TOKEN=secret\n")
		w.write("tools/big.log", "ignored\n")
		w.write(".dockerignore", "**/*.log\n")
		w.write(".gemini/sandbox.bashrc", "export GREETING=hello\r\n")
		w.model(scripted.Shell("npm test"), scripted.Say("{{result}}"))

		w.run("-p", "npm test").exits(0).prints(`\Afirst version, hello\nnpm\n\[exit`).says("^Building ").says("install /opt/tools/npm")

		w.write("README.md", "It is not copied.\n")
		w.write("tools/big.log", "still ignored\n")
		w.run("-p", "npm test").exits(0).prints("first version").never("Building")

		w.setenv("BUILD_SANDBOX=")
		w.inside("npm").exits(0).prints("first version").never("stale")
		w.write("tools/npm", "#!/bin/sh\necho second version\n")
		w.inside("npm").exits(0).prints("first version").says("the image is stale")

		w.setenv("BUILD_SANDBOX=1")
		w.run("-p", "npm test").exits(0).prints("second version").says("^Building ")
		image := strings.TrimSpace(w.run("sandbox", "build").exits(0).prints(`^iflow-sandbox-\w+:\w{16}$`).never("Building").stdout)
		repository, _, _ := strings.Cut(image, ":")
		w.run("sandbox", "prune").exits(0).prints("removed .*" + repository + ":").never(image)

		w.write(".gemini/sandbox.Dockerfile", "FROM "+os.Getenv("IFLOW_TEST_IMAGE")+"\nRUN echo no such luck && exit 3\n")
		w.inside("touch ran").exits(44).says("sandbox.Dockerfile could not be built: (?s:.*)(exit code: 3|exit status 3)")
		w.write(".gemini/sandbox.Dockerfile", "FORM scratch\n")
		w.inside("touch ran").exits(44).says("line 1: unknown instruction: FORM")
		w.setenv("BUILD_SANDBOX_FLAGS=--squish")
		w.inside("touch ran").exits(44).says(`BUILD_SANDBOX_FLAGS "--squish": unknown flag`)
		if w.exists("ran") {
			t.Error("a command ran without its image")
		}
		w.host(fmt.Sprintf("%s rmi %s %s", w.provider, image, repository))
	})
}

// The real default image takes minutes to build; see slow_test.go. Here its base
// has an apt-get that does nothing.
func TestDefaultImageIsSupplied(t *testing.T) {
	each(t, imageEngines, func(t *testing.T, w *world) {
		base := "quick-base:" + filepath.Base(w.root)
		w.write("base/Dockerfile", "FROM "+os.Getenv("IFLOW_TEST_IMAGE")+"\nRUN ln -s /bin/true /usr/local/bin/apt-get\n")
		w.host(w.provider + " build --network=host -q -t " + base + " base")
		forget := fmt.Sprintf("%s rmi iflow-cli-sandbox gemini-cli-sandbox || true", w.provider)
		if w.host(w.provider+" images -q iflow-cli-sandbox") != "" {
			t.Skip("this engine has a default image, which the test would replace")
		}
		defer w.host(forget)
		w.setenv("GEMINI_SANDBOX_IMAGE=", "BUILD_SANDBOX_FLAGS=--network host --build-arg BASE="+base)

		w.inside("echo $SANDBOX").exits(0).prints("^iflow-cli-sandbox-[0-9a-f]{12}$").says("Building the default image")
		w.inside("true").exits(0).never("Building")

		w.write(".iflow/sandbox.Dockerfile", "FROM gemini-cli-sandbox\nRUN touch /by-root\nUSER node\nRUN touch /home/node/by-node\n")
		w.inside("test ! -e /by-root").exits(0).says("has not been built")
		w.setenv("BUILD_SANDBOX=1", "GEMINI_CLI_TRUST_WORKSPACE=")
		w.inside("ls /by-root && grep CapEff /proc/self/status").exits(0).prints(`CapEff:\s+0+$`)
		w.setenv("BUILD_SANDBOX=")
		w.inside("test ! -e /by-root").exits(0).says("sandbox.Dockerfile is not used, since the folder is")
	})
}

// startRegistry runs a registry on the loopback, which wants the login test:test.
func startRegistry(w *world) (address string) {
	address = "127.0.0.1:" + sparePort(w.t)
	password, err := bcrypt.GenerateFromPassword([]byte("test"), bcrypt.MinCost)
	must(w.t, err)
	config := w.write(filepath.Join(w.root, "registry.yml"), fmt.Sprintf(
		"version: 0.1\nstorage: {filesystem: {rootdirectory: %s/registry}}\nhttp: {addr: %q}\nauth: {htpasswd: {realm: test, path: %s}}\n",
		w.root, address, w.write(filepath.Join(w.root, "htpasswd"), "test:"+string(password)+"\n")))
	p := w.launch(w.command(needProgram(w.t, "docker-registry"), "serve", config))
	w.t.Cleanup(func() {
		_ = p.cmd.Process.Kill()
		p.wait()
	})
	w.await("the registry", func() bool {
		response, err := http.Get("http://" + address + "/v2/")
		return err == nil && response.Body.Close() == nil
	})
	return address
}

func TestDynamicBuildInAPulledBusybox(t *testing.T) {
	needProgram(t, "gcc")
	dynamic := filepath.Join(filepath.Dir(binary), "iflow-dynamic")
	built := false
	for _, g := range imageEngines {
		t.Run(g.String(), func(t *testing.T) {
			w := newWorld(t, g)
			if !built {
				must(t, build(dynamic, "CGO_ENABLED=1"))
				built = true
			}
			w.program = dynamic
			w.host("ldd " + dynamic + " | grep libc.so")

			registry := startRegistry(w)
			image, login := registry+"/busybox:1", "login -u test -p test "+registry
			w.setenv("REGISTRY_AUTH_FILE=" + filepath.Join(w.home, "auth.json"))
			digest := w.host(fmt.Sprintf(`mkdir -p ../root/bin && cp %s ../root/bin && ../root/bin/busybox --install ../root/bin &&
				tar -C ../root -c . | %[2]s import - %[3]s >&2 && %[2]s %[4]s >&2 && %[2]s push %[3]s >&2 && %[2]s rmi %[3]s >&2 && %[2]s logout %[5]s >&2 &&
				cat ../registry/docker/registry/v2/repositories/busybox/_manifests/tags/1/current/link`,
				needProgram(t, "busybox"), w.provider, image, login, registry))
			pinned := registry + "/busybox@" + digest

			w.inside("true", "--sandbox-image", image).exits(44).says(`could not be pulled: (?s:.*)auth(?s:.*)hint: check the name and your registry login`)
			w.host(w.provider + " " + login)
			w.inside("true", "--sandbox-image", registry+"/absent").exits(44).says("could not be pulled: (?s:.*)manifest unknown")
			w.inside("true", "--sandbox-image", "Not An Image").exits(44).says(`image "Not An Image": invalid reference`)

			w.model(scripted.Shell("ls /lib/*.so* /bin/bash; echo from $0"), scripted.Tool("grep_search", `{"pattern": "project"}`).Expecting(`(?s)No such file.*from \S*sh`),
				scripted.Say("{{result}}"))
			defer w.host(w.provider + " rmi " + pinned)
			w.run("--sandbox-image", pinned, "-p", "look").exits(0).prints("A project").says("^Pulling ")
			w.run("--sandbox-image", pinned, "-p", "look").exits(0).never("Pulling")
		})
	}
}

//go:build linux

package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"iflow/hack/scripted"
)

func TestLimitsFromFlags(t *testing.T) {
	each(t, imageEngines, func(_ *testing.T, w *world) {
		w.setenv("SANDBOX_FLAGS=--cpus=2 --memory=2g --network=none")
		w.model(scripted.Shell("cd /sys/fs/cgroup; cat memory.max memory/memory.limit_in_bytes cpu.max cpu/cpu.cfs_quota_us"), scripted.Say("{{result}}"))
		w.run("-p", "show the limits").exits(0).prints("^2147483648$").prints(`^200000\b`).never("SANDBOX_FLAGS")

		w.setenv("SANDBOX_FLAGS=-m 96m --memory-swap 96m")
		w.run("sandbox", "run", "--", "tail", "/dev/zero").says("memory limit of 96m\nhint: raise --memory")
	})
}

func TestFlagsThatBreakAPromise(t *testing.T) {
	each(t, imageEngines, func(t *testing.T, w *world) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer listener.Close()
		connect := fmt.Sprintf("bash -c ': > /dev/tcp/127.0.0.1/%d'", listener.Addr().(*net.TCPAddr).Port)
		w.inside(connect).fails().says("hint: to reach a service of your own, pass --forward-port PORT")

		w.setenv("WORDS=two words", `SANDBOX_FLAGS=--network host -e "GIVEN=$WORDS"`)
		w.inside(connect + ` && echo "$GIVEN"`).exits(0).prints("^two words$").says("--network=host gives the sandbox a network")

		w.setenv("SANDBOX_FLAGS=--no-such-flag=1")
		w.inside("true").exits(44).says("unknown flag: --no-such-flag")
		w.setenv("SANDBOX_FLAGS=-it")
		w.inside("true").exits(44).says(`"-t" would cut iflow off`)
	})
}

func TestChosenIDs(t *testing.T) {
	each(t, everyKind, func(_ *testing.T, w *world) {
		w.host("chmod -R a+rwX . ..")
		w.setenv("SANDBOX_SET_UID_GID=1000:1001")
		w.inside("id -u; id -g; id -un; touch ~/file").exits(0).prints(`\A1000\n1001\nsandbox\n`)
		if w.runsImages() {
			w.setenv("SANDBOX_SET_UID_GID=false")
			w.inside("id -u; touch ~/file").exits(0).prints("^0$")
		}
	})
}

func TestDockerContext(t *testing.T) {
	each(t, []target{docker}, func(_ *testing.T, w *world) {
		w.host(`docker context create elsewhere --docker host=ssh://builder.invalid && docker context create here --docker "host=$DOCKER_HOST"`)
		w.setenv("DOCKER_HOST=")
		w.host("docker context use here")
		w.inside("echo works").exits(0).prints("works")
		w.setenv("DOCKER_CONTEXT=elsewhere")
		w.inside("true").exits(44).says("on another machine")
	})
}

func TestForbiddenSocket(t *testing.T) {
	each(t, []target{docker.asUser()}, func(t *testing.T, w *world) {
		socket := filepath.Join(w.root, "closed.sock")
		listener, err := net.Listen("unix", socket)
		must(t, err)
		defer listener.Close()
		must(t, os.Chmod(socket, 0o600))
		w.setenv("DOCKER_HOST=unix://" + socket)
		w.inside("true").exits(44).says("you may not use the socket .*permission denied\nhint: join the group")
	})
}

func TestForbiddenNamespaces(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		// The limit is set in a namespace of the test's own.
		limited := func(limit int, args string) result {
			script := fmt.Sprintf("echo %d > /proc/sys/user/max_user_namespaces && exec %s %s", limit, binary, args)
			return w.launch(w.command(needProgram(w.t, "unshare"), "--map-root-user", "sh", "-c", script)).wait()
		}
		limited(5, "sandbox run -- true").exits(0)
		limited(0, "sandbox run -- true").exits(44).says("does not let you use namespaces.*\nhint: on Ubuntu 24.04")
	})
}

func TestContainerKilledMidRun(t *testing.T) {
	each(t, []target{docker}, func(_ *testing.T, w *world) {
		w.model(scripted.Shell("echo $SANDBOX > name; sleep 600"))
		p := w.start("--yolo", "-p", "wait")
		w.await("the command", func() bool { return w.read("name") != "" })
		w.host("docker kill $(cat name)")
		p.wait().exits(1).says("the sandbox has stopped: docker: it was killed")
	})
}

func TestTheEngineFindsNoHelperInTheWorkspace(t *testing.T) {
	each(t, []target{docker}, func(t *testing.T, w *world) {
		wrapper := w.script("../bin/docker", "#!/bin/sh\nhelper\nexec "+needProgram(t, "docker")+` "$@"`)
		w.script("../bin/helper", "#!/bin/sh\ntouch ~/installed")
		planted := w.script(".venv/bin/helper", "#!/bin/sh\ntouch ~/planted")
		w.setenv("PATH=" + filepath.Dir(planted) + ":" + filepath.Dir(wrapper) + ":" + os.Getenv("PATH"))
		w.inside("true").exits(0)
		if ran := w.host("ls ~"); ran != "installed" {
			t.Errorf("the helper that ran was %q", ran)
		}
	})
}

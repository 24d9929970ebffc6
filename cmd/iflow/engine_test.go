//go:build linux

package main

import (
	"errors"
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
		w.host(`docker context create elsewhere --docker host=ssh://127.0.0.1:1 && docker context create here --docker "host=$DOCKER_HOST"`)
		w.setenv("DOCKER_HOST=")
		w.host("docker context use here")
		w.inside("echo works").exits(0).prints("works")
		w.setenv("DOCKER_CONTEXT=elsewhere")
		w.inside("true").exits(44).says("the daemon at ssh://127.0.0.1:1: .*refused")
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

func TestGroupsAndUmask(t *testing.T) {
	each(t, []target{local.asUser(), docker.asUser()}, func(t *testing.T, w *world) {
		const team = 5432
		shared := w.write("team/file", "for the team\n")
		must(t, errors.Join(os.Chown(filepath.Dir(shared), 0, team), os.Chmod(filepath.Dir(shared), 0o750)))
		run := func(groups ...uint32) result {
			cmd := w.command("sh", "-c", "umask 077; exec "+binary+" --checkpointing=false sandbox run sh -c 'touch new; stat -c %a new; cat team/file'")
			cmd.SysProcAttr.Credential.Groups = groups
			return w.launch(cmd).wait()
		}
		run(team).exits(0).prints("^600$").prints("for the team")
		run().fails().never("for the team")
	})
}

// TestCurrentPodman uses IFLOW_TEST_PODMAN, a folder with Podman 5 or later and its helpers.
func TestCurrentPodman(t *testing.T) {
	each(t, []target{podman}, func(t *testing.T, w *world) {
		if os.Getenv("IFLOW_TEST_PODMAN") == "" {
			skipMissing(t, "a current Podman in IFLOW_TEST_PODMAN")
		}
		// It gets a store of its own, since it would bring the other's up to its format.
		w.host(`podman save -q -o ~/image.tar $GEMINI_SANDBOX_IMAGE`)
		w.setenv("PATH="+os.Getenv("IFLOW_TEST_PODMAN")+":"+os.Getenv("PATH"), "CONTAINERS_STORAGE_CONF="+
			w.write(w.root+"/storage.conf", fmt.Sprintf("[storage]\ndriver = 'overlay'\ngraphroot = '%s/store'\nrunroot = '%[1]s/run'\n", w.root)))
		defer w.host("podman rmi -af; umount ../store/overlay; true")
		w.host(`podman --version | grep -v 'version 4' && podman load -q -i ~/image.tar`)
		w.fillCaches()
		w.inside(`echo shared > /dev/shm/file && cat /dev/shm/file $GOMODCACHE/x@v1/x && ! touch /usr/file /run/file && git commit -q --allow-empty -m x`).
			exits(0).prints("^shared").prints("a package")
		w.setenv("SANDBOX_FLAGS=--shm-size=1GB")
		w.inside("touch /dev/shm/file && df -h /dev/shm").exits(0).prints(` 1\.0G `)
	})
}

func TestDoctorDownloadsNothing(t *testing.T) {
	each(t, []target{docker}, func(_ *testing.T, w *world) {
		w.run("doctor").prints("^ok +sandbox +docker")
		w.setenv("GEMINI_SANDBOX_IMAGE=127.0.0.1:1/absent")
		w.run("doctor").prints("^skipped +sandbox +the engine answers, but lacks the image").never("Pulling")
	})
}

func TestDevcontainerImage(t *testing.T) {
	each(t, []target{docker}, func(_ *testing.T, w *world) {
		image, file := os.Getenv("IFLOW_TEST_IMAGE"), ".devcontainer/devcontainer.json"
		w.setenv("GEMINI_SANDBOX_IMAGE=", "GEMINI_CLI_TRUST_WORKSPACE=")
		w.write(file, fmt.Sprintf(`{"image": %q, /* a comment */ "containerEnv": {"FROM_FILE": "1"}, "privileged": true,}`, image))
		w.run("trust", "add").exits(0).never(image)
		w.run("sandbox", "explain").prints("^Image +iflow-cli-sandbox")

		w.write(".iflow/settings.json", `{"tools": {"sandboxDevcontainer": true}}`)
		w.run("trust", "add").exits(0).prints("runs: the image " + image)
		w.inside("echo $SANDBOX; env; sed -i s/privileged/other/ " + file).exits(0).prints("^debian-").never("FROM_FILE")
		w.run("trust").prints("is trusted")

		w.setenv("GEMINI_SANDBOX_IMAGE=mine")
		w.run("sandbox", "explain").prints("^Image +mine").says(`project's image "` + image + `" .* is not used, since GEMINI_SANDBOX_IMAGE names another`)
		w.write(file, `{"image": "planted"}`)
		w.run("trust").prints(`\+ runs: the image planted`)

		w.write(".iflow/settings.json", `{"tools": {"sandbox": {"image": "teams"}}}`)
		w.run("trust", "add").exits(0)
		w.run("sandbox", "explain").says(`project's image "teams" .* is not used`)
	})
}

//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"iflow/hack/scripted"
)

// A victim readies a world, and returns a function that kills something of a run's.
// That may return one that repairs the damage to the engine.
type victim func(w *world) func(run *process) (repair func())

func theHost(*world) func(*process) func() {
	return func(run *process) func() {
		_ = run.cmd.Process.Kill() // it may have finished
		return nil
	}
}

// itsChild is the guest under native, and the engine's client otherwise.
func itsChild(w *world) func(*process) func() {
	return func(run *process) func() {
		for child := range strings.FieldsSeq(w.host(fmt.Sprintf("pgrep -P %d || true", run.cmd.Process.Pid))) {
			pid, _ := strconv.Atoi(child)
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		return nil
	}
}

func theContainer(w *world) func(*process) func() {
	return func(*process) func() {
		w.host(`for run in ~/.iflow/run/*/; do # it may not have started yet
			while [ -d "$run" ] && ! docker kill $(docker ps -q --filter "label=iflow.run=$(basename "$run")"); do :; done
		done`)
		return nil
	}
}

// theDaemon gives the world a Docker of its own, since other tests need theirs.
func theDaemon(w *world) func(*process) func() {
	if os.Getuid() != 0 {
		skipMissing(w.t, "root, to start a Docker daemon")
	}
	dir := filepath.Dir(w.write(filepath.Join(w.root, "d", "daemon.json"), "{}"))
	w.setenv("DOCKER_HOST=unix://"+dir+"/sock", "GEMINI_SANDBOX_IMAGE=busybox")
	var daemon *exec.Cmd
	start := func() {
		w.host("rm -f ../d/pid ../d/exec/containerd/containerd.pid") // the dead may not have been reaped yet
		daemon = exec.Command(needProgram(w.t, "dockerd"), "--config-file", dir+"/daemon.json", "--host", "unix://"+dir+"/sock",
			"--data-root", dir+"/data", "--exec-root", dir+"/exec", "--pidfile", dir+"/pid",
			"--bridge=none", "--iptables=false", "--ip6tables=false", "--ip-forward=false", "--ip-masq=false")
		must(w.t, daemon.Start())
		w.await("the daemon", func() bool { return w.command("docker", "version").Run() == nil })
	}
	stop := func(signal syscall.Signal) {
		_ = daemon.Process.Signal(signal)
		_ = daemon.Wait()
	}
	start()
	w.t.Cleanup(func() {
		stop(syscall.SIGTERM)
		w.host(`findmnt -rno TARGET | grep "^` + dir + `" | sort -r | xargs -r umount -l`)
	})
	w.host("mkdir -p ../root/bin && cp " + needProgram(w.t, "busybox") + " ../root/bin && ../root/bin/busybox --install ../root/bin && tar -C ../root -c . | docker import - busybox")
	return func(*process) func() {
		stop(syscall.SIGKILL)
		return start
	}
}

func TestFaultKills(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name        string
		target      target
		victim      victim
		quick, full int
	}{
		{"host", local, theHost, 6, 50}, {"guest", local, itsChild, 6, 40},
		{"host", docker, theHost, 2, 25}, {"client", docker, itsChild, 2, 20}, {"container", docker, theContainer, 2, 20}, {"daemon", docker, theDaemon, 1, 20},
		{"host", podman, theHost, 1, 15}, {"client", podman, itsChild, 1, 10},
	} {
		t.Run(test.name+"-"+test.target.String(), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, test.target)
			killAtRandom(w, test.victim(w), sized(test.quick, test.full))
		})
	}
}

func killAtRandom(w *world, kill func(*process) func(), rounds int) {
	w.write("notes.txt", "not committed\n")
	w.model(scripted.Shell("rm notes.txt; "+w.startDaemon()), scripted.Shell("mkdir -p made; seq 1000 > made/numbers; sleep 0.1"),
		scripted.Tool("write_file", `{"file_path": "README.md", "content": "Rewritten."}`), scripted.Shell("sleep 0.1"), scripted.Say("done"))
	contents := func() string { return w.host("git status --porcelain -uall; cat README.md notes.txt 2>&1 || true") }
	before := contents()
	takeBack := func() {
		if contents() != before {
			w.run("undo", "--yes").exits(0)
		}
		if after := contents(); after != before {
			w.t.Fatalf("after the undo, the project is\n%s\nand not\n%s", after, before)
		}
	}

	w.inside("true").exits(0) // the first run is slower than the rest
	began := time.Now()
	w.run("--yolo", "-p", "work").exits(0)
	length := time.Since(began)
	takeBack()

	endings := map[string]int{}
	moments := rand.New(rand.NewPCG(1, uint64(rounds)))
	for hits := 0; hits < rounds; {
		if endings["status 0"] > 30+3*rounds {
			w.t.Fatal("the kills keep missing their victim:", endings)
		}
		run := w.start("--yolo", "-p", "work")
		time.Sleep(time.Duration(moments.Float64() * float64(length)))
		ids := strings.Fields(w.host("ls ~/.iflow/run | grep -v lock || true"))
		repair := kill(run)
		r := run.wait().never("panic|goroutine")
		switch r.status {
		case 0:
			r.prints("^done$")
		case -1: // the host has no last words
		default:
			r.says(`^iflow: (the sandbox (has stopped|could not start)): \S`)
		}
		if endings[fmt.Sprint("status ", r.status)]++; r.status != 0 {
			hits++
		}
		if repair != nil {
			repair()
		}
		w.awaitNoneMarked()
		takeBack()

		w.inside("true").exits(0) // this clears what a killed host could not
		if files := w.host("ls ~/.iflow/run"); files != "" {
			w.t.Fatalf("left in ~/.iflow/run: %s", files)
		}
		for _, id := range ids {
			w.await("the container to go", func() bool { return !w.runsImages() || w.host(w.engine()+" ps -aq --filter label=iflow.run="+id) == "" })
		}
	}
	w.host("git fsck --strict; cd ~/.iflow/history/* && git fsck --connectivity-only")
	w.t.Log("endings:", endings)
}

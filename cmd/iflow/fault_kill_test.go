//go:build linux

package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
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
		scene       scene
		quick, full int
	}{
		{"host", local, theHost, plainly, 4, 150}, {"guest", local, itsChild, plainly, 4, 100},
		{"staged-host", local, theHost, onAStage, 2, 150}, {"staged-guest", local, itsChild, onAStage, 2, 50},
		{"subagents-host", local, theHost, bySubagents, 2, 150}, {"subagents-guest", local, itsChild, bySubagents, 2, 150},
		{"push-host", local, theHost, withAPush, 2, 150}, {"push-guest", local, itsChild, withAPush, 1, 50},
		{"host", docker, theHost, plainly, 2, 25}, {"client", docker, itsChild, plainly, 2, 20},
		{"container", docker, theContainer, plainly, 2, 20}, {"daemon", docker, theDaemon, plainly, 1, 20},
		{"host", podman, theHost, plainly, 1, 15}, {"client", podman, itsChild, plainly, 1, 10},
		{"host", cluster, theHost, plainly, 0, 20}, {"host", farDocker, theHost, plainly, 0, 20},
	} {
		if rounds := sized(test.quick, test.full); rounds > 0 {
			t.Run(test.name+"-"+test.target.String(), func(t *testing.T) {
				t.Parallel()
				w := newWorld(t, test.target)
				killAtRandom(w, test.victim(w), test.scene(w), rounds)
			})
		}
	}
}

// A scene readies the model of a run that is to be killed, and returns the run's flags.
type scene func(w *world) []string

// destruction deletes a file that git lacks, leaves a process behind, and adds and rewrites files.
func (w *world) destruction(more ...scripted.Step) []scripted.Step {
	return slices.Concat([]scripted.Step{scripted.Shell("rm notes.txt; " + w.startDaemon()), scripted.Shell("mkdir -p made; seq 1000 > made/numbers; sleep 0.05"),
		writing("README.md", "Rewritten.")}, more, []scripted.Step{scripted.Shell("sleep 0.05"), scripted.Say("done")})
}

func plainly(w *world) []string {
	w.model(w.destruction()...)
	return nil
}

func onAStage(w *world) []string { return append(plainly(w), staged) }

func bySubagents(w *world) []string {
	scripts := map[string][]scripted.Step{"": {invoking("explorer", fourErrands...), invoking("general", "errand-one"), scripted.Say("done")}, "errand-one": w.destruction()}
	for _, prompt := range fourErrands {
		scripts[prompt] = []scripted.Step{reading("README.md"), echo}
	}
	w.cast(scripts)
	return nil
}

// withAPush also checks at the end that no kill has harmed the remote, or left the token anywhere.
func withAPush(w *world) []string {
	f := w.webForge()
	w.model(w.destruction(scripted.Shell("git fetch -q && git push -q origin $(git commit-tree -m $RANDOM HEAD^{tree}):refs/heads/agent/$RANDOM$RANDOM"))...)
	w.t.Cleanup(func() {
		if f.git("fsck --strict"); f.git("branch --list 'agent/*'") == "" || w.host("grep -rlF "+testToken+" . ~/.iflow || true") != "" {
			w.t.Error("want pushes, and the token in no file")
		}
	})
	return []string{"--allow-push", "agent/*"}
}

func killAtRandom(w *world, kill func(*process) func(), flags []string, rounds int) {
	w.write("notes.txt", "not committed\n")
	args := slices.Concat(flags, []string{"--yolo", "-p", "work"})
	contents := func() string { return w.host("git status --porcelain -uall; cat README.md notes.txt 2>&1 || true") }
	before := contents()
	takeBack := func() {
		if w.run("changes", "list").exits(0).stdout != "" { // what had not landed
			w.run("changes", "discard").exits(0)
		}
		if contents() != before {
			w.run("undo", "--yes").exits(0)
		}
		if after := contents(); after != before {
			w.t.Fatalf("after the undo, the project is\n%s\nand not\n%s", after, before)
		}
	}

	w.inside("true").exits(0) // the first run is slower than the rest
	measure := func() time.Duration {
		defer takeBack()
		began := time.Now()
		w.run(args...).exits(0)
		return time.Since(began)
	}
	length := measure()

	endings := map[string]int{}
	moments := rand.New(rand.NewPCG(1, uint64(rounds)))
	for hits := 0; hits < rounds; {
		if endings["status 0"] > 30+3*rounds {
			w.t.Fatal("the kills keep missing their victim:", endings)
		}
		run := w.start(args...)
		time.Sleep(time.Duration(moments.Float64() * float64(length)))
		ids := strings.Fields(w.host("ls ~/.iflow/run | grep -v lock || true"))
		repair := kill(run)
		r := run.wait().never("panic|goroutine")
		switch r.status {
		case 0:
			r.prints("^done$")
		case -1: // the host has no last words
		default:
			r.says(`^iflow: ([a-z ]+: )?the sandbox (has stopped|could not start): \S`)
		}
		if endings[fmt.Sprint("status ", r.status)]++; r.status != 0 {
			hits++
		}
		if repair != nil {
			repair()
		}
		w.awaitNoneMarked()
		takeBack()
		if r.status == 0 && endings["status 0"]%5 == 0 {
			length = measure() // the machine may have been busier before
		}

		w.inside("true").exits(0) // this clears what a killed host could not
		if files := w.host("ls ~/.iflow/run"); files != "" {
			w.t.Fatalf("left in ~/.iflow/run: %s", files)
		}
		for _, id := range ids {
			w.await("the container to go", func() bool {
				return w.far() && w.sandboxes(id) == "" || !w.far() && (!w.runsImages() || w.host(w.engine()+" ps -aq --filter label=iflow.run="+id) == "")
			})
		}
	}
	w.host("git fsck --strict; cd ~/.iflow/history/* && git fsck --connectivity-only")
	w.t.Log("endings:", endings)
}

// killSoon starts a command, and kills it within the time that it takes. It reports whether that was in time.
func (w *world) killSoon(random *rand.Rand, within time.Duration, args ...string) bool {
	p := w.start(args...)
	time.Sleep(time.Duration(random.Int64N(int64(within))))
	_ = p.cmd.Process.Kill() // it may have finished
	return p.wait().never("panic|goroutine").status == -1
}

// TestFaultKillsOfTasks kills a batch, and the applying of its work. Each is then run again.
func TestFaultKillsOfTasks(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		w.host("seq 20 > shared; git add .; git commit -qm shared")
		before := w.host("git log --oneline; git status -s; cat shared")
		scripts := map[string][]scripted.Step{}
		for name, line := range map[string]int{"top": 1, "end": 20} {
			// A call that is cut off is not run again, so the script has it twice. Once the work is
			// committed the second does nothing, since a kill would leave its files half written.
			step := scripted.Shell(fmt.Sprintf(`rm -f sed* .git/*.lock .git/refs/heads/*.lock; git ls-tree --name-only HEAD | grep -x %[2]s && exit
				sed -i %[1]ds/.*/%[2]s/ shared; seq 1000 > %[2]s; git add %[2]s shared; git commit -qm %[2]s`, line, name))
			scripts[name] = []scripted.Step{step, step, scripted.Say("done"), scripted.Say("done")}
		}
		w.cast(scripts)
		random, took, kills := rand.New(rand.NewPCG(1, 3)), map[string]time.Duration{}, 0
		twice := func(args ...string) result {
			if within, known := took[args[0]]; known && w.killSoon(random, within, args...) {
				kills++
			}
			began := time.Now()
			r := w.run(args...)
			if _, known := took[args[0]]; !known {
				took[args[0]] = time.Since(began)
			}
			return r
		}
		for kills < sized(3, 300) {
			twice("task", "start", "--yolo", "--from", w.taskFile("top", "end")).exits(0)
			if got := w.host("git log --oneline; git status -s; cat shared"); got != before {
				t.Fatalf("a task has changed the folder:\n%s", got)
			}
			w.run("changes", "apply", "top").exits(0)
			twice("changes", "apply", "end").exits(0)
			const state = `git fsck --no-dangling; echo $(git log --format=%s; git status -s; sed -n '1p;$p' shared; cat top end | wc -l; find . -name '*.lock' -o -name '.iflow-*')`
			if got := w.host(state); got != "end top shared first top end 2000" {
				t.Fatalf("after %d kills: %s", kills, got)
			}
			w.host("git reset -q --hard HEAD~2")
			w.run("task", "remove", "--all").exits(0)
		}
	})
}

func TestFaultKillsDuringAnUndo(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		w.host("mkdir d; for n in $(seq 100); do seq 100 > d/$n; done; git add d/1*; git commit -qm d")
		contents := func() string {
			return w.host("git log --oneline; git branch; git status -s; ls -A . d; cat d/* 2>&1 | cksum")
		}
		before, random := contents(), rand.New(rand.NewPCG(1, 4))
		var took time.Duration
		for kills := 0; kills < sized(3, 200); {
			w.inside("rm d/[2-5]*; sed -i 1d d/*; git checkout -qb other; git add .; git commit -qm changed").exits(0)
			if took > 0 && w.killSoon(random, took, "undo", "--yes") {
				kills++
			}
			w.host(`git fsck --no-dangling && for f in d/*; do [ "$(tail -n 1 $f)" = 100 ] || exit; done`)
			if began := time.Now(); contents() != before || strings.Contains(w.run("checkpoint", "list").stderr, "interrupted") {
				w.run("undo", "--yes").exits(0)
				took = cmp.Or(took, time.Since(began))
			}
			if got := contents(); got != before {
				t.Fatalf("after %d kills the project is\n%s\nand not\n%s", kills, got, before)
			}
		}
	})
}

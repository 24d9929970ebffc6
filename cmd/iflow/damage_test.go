//go:build linux

package main

// An undo outlasts kills, damage and a short supply of things.

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

func TestAKilledUndoIsFinishedByTheNext(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		w.host("mkdir a; cd a; seq 5000 | split -l 1 -a 3")
		before := w.tree()
		w.agent("rm -r a; touch added").exits(0)
		for !w.exists("a") || w.exists("a/xhkh") { // the last file, so the kill came too late
			if w.exists("a") {
				w.run("undo", "--yes", "--run", "1")
				w.agent("rm -r a; touch added").exits(0)
			}
			p := w.start("undo", "--yes")
			for deadline := time.Now().Add(2 * time.Minute); !w.exists("a/xaab") && time.Now().Before(deadline); {
				time.Sleep(100 * time.Microsecond)
			}
			must(t, p.cmd.Process.Kill())
			p.wait().check(w.exists("a"), "the undo never began")
		}
		w.run("checkpoint", "list").says("a restore was interrupted.*\nhint: finish it with iflow undo")
		w.undoesTo(before).prints("^Finishing the interrupted")
	})
}

// damage spoils four bytes of a file's saved content. It must be random, so that it is stored as it is.
func (w *world) damage(content string) {
	packs, err := filepath.Glob(w.home + "/.iflow/history/*/objects/pack/*.pack")
	must(w.t, err)
	for _, pack := range packs {
		data, err := os.ReadFile(pack)
		must(w.t, err)
		if at := bytes.Index(data, []byte(content[100:120])); at >= 0 {
			copy(data[at:], "oops")
			must(w.t, os.Remove(pack))
			must(w.t, os.WriteFile(pack, data, 0o600))
			return
		}
	}
	w.t.Fatal("no pack has the content")
}

func TestDamageCostsOnlyWhatItHits(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.host("mkdir d; for n in $(seq 200); do head -c 2000 /dev/urandom > d/$n; done")
		hit := w.read("d/77")
		w.agent("rm -r d").exits(0)
		w.run("doctor").prints("^ok +store")
		w.damage(hit)
		w.run("doctor").exits(1).prints("store .*damaged(?s:.*)iflow checkpoint verify")
		w.run("undo", "--yes").exits(1).says("1 path could not be restored:\n  d/77: ").check(w.host("ls d | wc -l") == "199", "want the other files back")
		w.run("checkpoint", "verify").exits(1).says("d/77: it is missing")
	})
}

func TestDamageIsHealedFromTheWorkspace(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.host("head -c 2000 /dev/urandom > noise")
		before := w.tree()
		w.run("checkpoint", "create", "good").exits(0)
		w.run("checkpoint", "verify").exits(0).prints("Damaged packs: 0")
		w.damage(w.read("noise"))
		w.run("checkpoint", "verify").exits(0).prints("Damaged packs: 1. Paths healed from the workspace: 1")
		w.run("doctor").prints("^ok +store")
		w.host("rm noise")
		w.run("checkpoint", "restore", "good", "--yes").exits(0).check(w.tree() == before, "it did not come back")
	})
}

func TestIgnoredFilesLeaveRoomOnTheDisk(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.smallDisk(w.home)
		w.host("echo data > .gitignore; mkdir data; echo small > data/small; head -c 6M /dev/urandom > data/large")
		w.agent("rm -r data").exits(0).says("leave out data/large: .*the disk has no room").says("cannot be undone: data/large")
		w.run("undo", "--yes").exits(0).check(w.exists("data/small"), "the small file did not come back")

		w.host("head -c 6M /dev/urandom > not-ignored")
		w.agent("rm not-ignored").exits(54).says("no checkpoint could be taken(?s:.*)no space left").check(w.exists("not-ignored"), "the call ran")
		w.run("checkpoint", "create").exits(54)

		// Now the sandbox's start fails for certain, and not only when it loses a race with the checkpoint.
		w.host("cat /dev/zero > '" + w.home + "/filler' || true")
		w.agent("rm not-ignored").exits(54).says("no checkpoint could be taken(?s:.*)no space left").check(w.exists("not-ignored"), "the call ran")
	})
}

// The store is kept locked, so each command waits for as long as the test likes.
func TestALongWaitIsShown(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		w.agent("echo more >> README.md").exits(0)
		lock := flock.New(w.host("echo ~/.iflow/history/*") + "/iflow-lock")
		for _, c := range [][2]string{{"--yolo -p go -o json", "saving a checkpoint"}, {"undo --yes", "reading the workspace"},
			{"checkpoint verify", "checking the checkpoints"}, {"checkpoint diff 1", "comparing"}, {"doctor", "checking the checkpoints"}} {
			must(t, lock.Lock())
			w.write("../said", "")
			p := w.launch(w.command("sh", append([]string{"-c", `"$@" 2> ../said`, "sh", w.program}, strings.Fields(c[0])...)...))
			w.await(c[0]+" to say "+c[1], func() bool { return strings.Contains(w.read("../said"), "iflow: "+c[1]) })
			must(t, lock.Unlock())
			p.wait().never(c[1])
		}
	})
}

// The limit on watches is lowered in a user namespace of the test's own.
func TestALackOfWatchesIsNamed(t *testing.T) {
	each(t, []target{unsandboxed}, func(t *testing.T, w *world) {
		const warning = "inotify has no watches left"
		w.host("for d in a b c; do mkdir -p $d/deep; (cd $d; seq 1100 | xargs touch); done")
		w.agent("touch a/deep/one").exits(0).never(warning)
		limited := func(args ...string) result {
			const script = `echo 0 > /proc/sys/user/max_inotify_watches && exec "$@"`
			return w.launch(w.command(needProgram(t, "unshare"), append([]string{"-Ur", "sh", "-c", script, "sh"}, args...)...)).wait()
		}
		if limited("true").status != 0 {
			skipMissing(t, "a user namespace with limits of its own")
		}
		w.model(shellSteps([]string{"touch a/deep/two"})...)
		limited(w.program, "--yolo", "-p", "go").exits(0).says(warning + ".*max_user_watches")
		w.run("undo", "--yes").exits(0).check(w.exists("a/deep/one") && !w.exists("a/deep/two"), "the run was not undone")
	})
}

//go:build linux

package main

// The fault tests break things under a run, which must then end with a clear message,
// with nothing lost and nothing left running. hack/faults runs them at full size.

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"iflow/hack/scripted"
)

// The other tests look only for the daemon's absence.
func TestFaultDaemonIsSeenUntilTheRunEnds(t *testing.T) {
	each(t, []target{local, docker}, func(_ *testing.T, w *world) {
		w.model(scripted.Shell(w.startDaemon()), scripted.Shell("touch waiting; until [ -e seen ]; do sleep 0.01; done"), scripted.Say("done"))
		p := w.start("--yolo", "-p", "wait")
		w.await("the daemon", func() bool { return w.exists("waiting") && w.marked() })
		w.write("seen", "")
		p.wait().exits(0)
		w.awaitNoneMarked()
	})
}

func TestFaultEndlessOutput(t *testing.T) {
	const modestKB = 150 << 10
	each(t, []target{local}, func(t *testing.T, w *world) {
		size := sized("300M", "4G")
		w.model(
			scripted.Shell("yes | head -c "+size+"; echo the end"),
			scripted.Shell("head -c "+size+" /dev/zero | tr '\\0' x").Expecting("the end"),
			scripted.Tool("run_shell_command", `{"command": "yes", "is_background": true}`).Expecting("xxx"),
			scripted.Tool("run_shell_command", `{"command": "cat /dev/urandom", "timeout_ms": 1000}`),
			scripted.Shell("touch printed; until [ -e measured ]; do sleep 0.05; done").Expecting("(?i)time"), scripted.Say("done"))
		p := w.start("--yolo", "-p", "print")
		w.await("the output to end", func() bool { return w.exists("printed") })
		// The figure at a process's exit would include what the tests held when they started it.
		peaks := strings.Fields(w.host(fmt.Sprintf(`for p in %d $(pgrep -P %[1]d); do awk '/VmHWM/ {print $2}' /proc/$p/status; done`, p.cmd.Process.Pid)))
		w.write("measured", "")
		p.wait().exits(0).prints("^done$")
		if len(peaks) != 2 || slices.ContainsFunc(peaks, func(peak string) bool { kB, _ := strconv.Atoi(peak); return kB > modestKB }) {
			t.Errorf("the host and the guest held %s kB", peaks)
		}
	})
}

func TestFaultForkBomb(t *testing.T) {
	each(t, sized([]target{docker}, []target{docker, local.asUser()}), func(_ *testing.T, w *world) {
		if w.runsImages() {
			w.setenv("SANDBOX_FLAGS=--pids-limit=" + sized("100", "4096"))
		}
		bomb := fmt.Sprintf(`{"command": "bash -c 'f() { f | f & sleep 60; }; f' %s", "timeout_ms": %d}`, w.marker(), sized(2000, 30000))
		w.model(scripted.Tool("run_shell_command", bomb), scripted.Shell("echo alive").Expecting("(?i)fork"), scripted.Say("{{result}}"))
		w.run("--yolo", "-p", "fork").exits(0).prints("^alive$")
		w.awaitNoneMarked()
	})
}

// smallDisk puts a file system of a few megabytes on a folder, with what it holds.
func (w *world) smallDisk(dir string) {
	w.setenv("DISK=" + dir)
	if exec.Command("sh", "-c", `cp -a "$0" "$0.was" && mount -t tmpfs -o size=4m,uid=$1 small "$0"`, dir, fmt.Sprint(w.uid)).Run() != nil {
		skipMissing(w.t, "the right to mount")
	}
	w.t.Cleanup(func() { must(w.t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	w.host(`cp -a "$DISK.was/." "$DISK"`)
}

func TestFaultProjectFillsItsDisk(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		w.write("notes.txt", "mine\n")
		w.smallDisk(w.project)
		w.model(scripted.Shell("rm notes.txt; cat /dev/zero > fill"),
			scripted.Tool("write_file", `{"file_path": "README.md", "content": "`+strings.Repeat("x", 10000)+`"}`).Expecting("No space left"))
		w.run("--yolo", "-p", "fill").exits(54).says("disk is full(?s:.*)hint: ")
		if got := w.read("README.md"); got != "A project.\n" {
			t.Errorf("the failed write left %.20q", got)
		}
		w.run("undo", "--yes").exits(0)
		if w.exists("fill") || w.read("notes.txt") != "mine\n" {
			t.Error("the undo did not take the run back")
		}
	})
}

func TestFaultStoreFillsItsDisk(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		w.write("notes.txt", "mine\n")
		w.smallDisk(w.home)
		w.model(scripted.Shell("echo theirs > notes.txt; head -c 8M /dev/urandom > noise"), scripted.Shell("touch unsaved"), scripted.Say("done"))
		w.run("--yolo", "-p", "fill").fails().says("no checkpoint could be taken(?s:.*)no space left(?s:.*)hint: ")
		if w.exists("unsaved") {
			t.Error("a call ran without its checkpoint")
		}
		w.host("rm noise")
		w.run("undo", "--yes").exits(0)
		if got := w.read("notes.txt"); got != "mine\n" {
			t.Errorf("after the undo, notes.txt holds %q", got)
		}
	})
}

func TestFaultCrowd(t *testing.T) {
	for _, g := range everyKind { // one at a time: each is a crowd already
		t.Run(g.String(), func(t *testing.T) {
			w := newWorld(t, g)
			w.model(scripted.Shell(`echo "$SANDBOX" > "$(mktemp name.XXXXXXXX)"; `+w.startDaemon()), scripted.Say("done"))
			runs := make([]*process, sized(map[bool]int{true: 20, false: 3}[g == local], 50))
			for i := range runs {
				runs[i] = w.start("--yolo", "-p", "sign the list")
			}
			for _, p := range runs {
				p.wait().exits(0).prints("^done$")
			}
			if names := strings.Fields(w.host("cat name.* | tee names")); len(names) != len(runs) {
				t.Errorf("%d of %d runs signed", len(names), len(runs))
			}
			if files := w.host("ls ~/.iflow/run"); files != "" {
				t.Errorf("left in ~/.iflow/run: %s", files)
			}
			if w.runsImages() && w.host(w.engine()+" ps -a --format '{{.Names}}' | grep -Fxf names || true") != "" {
				t.Error("containers are left")
			}
			w.awaitNoneMarked()
		})
	}
}

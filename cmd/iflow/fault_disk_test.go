//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"iflow/hack/scripted"
	"iflow/internal/host/disk"
)

// leave fills a small disk but for some pages, and returns the function that frees it again.
func (w *world) leave(dir string, pages int) (free func()) {
	ballast := filepath.Join(dir, "ballast")
	must(w.t, os.WriteFile(ballast, make([]byte, max(0, disk.Free(dir)-int64(pages*os.Getpagesize()))), 0o600))
	return func() { must(w.t, os.Remove(ballast)) }
}

// TestFaultAFullDiskAtEachWrite gives a run or an undo one more page each time, until it has enough.
// So each write that needs room is, in some round, the first that finds none.
func TestFaultAFullDiskAtEachWrite(t *testing.T) {
	t.Parallel()
	for _, workspace := range []string{"direct", "staged"} {
		for _, full := range []string{"home", "project"} {
			for _, during := range []string{"run", "undo"} {
				t.Run(workspace+"-"+full+"-"+during, func(t *testing.T) {
					t.Parallel()
					starve(newWorld(t, local), "--workspace="+workspace, full == "home", during == "undo")
				})
			}
		}
	}
}

func starve(w *world, workspace string, home, undo bool) {
	dir := w.home
	if !home {
		dir = filepath.Join(w.root, "disk")
		w.host(`mkdir ../disk && cp -a . ../disk/project`)
	}
	if w.smallDisk(dir); !home {
		w.project = filepath.Join(dir, "project")
	}
	w.host("seq 5000 > notes.txt; seq 3000 > kept.txt; git add kept.txt; git commit -qm kept")
	w.model(scripted.Shell("seq 9000 > made.tmp && mv made.tmp made && rm notes.txt"), writing("kept.txt", "Rewritten.\n"), scripted.Say("done"))
	contents := func() string { return w.host("git log --oneline; git status -s; ls -A; cksum *") }
	before, run := contents(), []string{workspace, "--yolo", "-p", "work"}

	for pages, successes := 0, 0; successes < sized(1, 5); pages += sized(40, 1) {
		command := run
		if undo {
			w.run(run...).exits(0)
			command = []string{"undo", "--yes"}
		}
		free := w.leave(dir, pages)
		r := w.run(command...).never("panic|goroutine")
		if free(); r.status == 0 {
			successes++
		} else {
			r.says("(?i)no space left|disk is full|the disk of .* has .* free")
		}
		whole := w.host(`for f in notes.txt kept.txt; do [ ! -e $f ] || wc -l < $f; done | xargs`)
		r.check(matches(`^(5000 )?(3000|1)$`, whole), "with %d pages, the files have these lines: %s", pages, whole)

		if w.run("changes", "list").exits(0).stdout != "" {
			w.run("changes", "discard").exits(0)
		}
		if contents() != before {
			w.run("undo", "--yes").exits(0)
		}
		r.check(contents() == before, "with %d pages, the undo has left\n%s", pages, contents())
		w.host(fmt.Sprintf("git fsck --strict && rm -rf %s/.iflow", w.home)) // so that each round makes the same writes
	}
}

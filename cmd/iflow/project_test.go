//go:build linux

package main

import (
	"os"
	"strings"
	"testing"

	"iflow/hack/scripted"
)

func TestHistoryFollowsAMovedProject(t *testing.T) {
	each(t, []target{local, local.asUser()}, func(t *testing.T, w *world) {
		w.model(scripted.Shell("rm README.md"), scripted.Say("done"))
		w.run("--yolo", "-p", "an old prompt").exits(0)
		old, moved := w.project, w.project+" moved"
		must(t, os.Rename(old, moved))

		w.write("new.txt", "")
		w.run("undo", "--yes").fails().says("nothing to undo")
		w.run("--list-sessions").exits(0).never("an old prompt")
		w.inside("touch newer").exits(0)

		w.project = moved
		w.run("--list-sessions").exits(0).prints("an old prompt")
		if w.run("undo", "--yes").exits(0); w.read("README.md") != "A project.\n" {
			t.Error("the moved project was not restored")
		}
		w.project = old
		if w.run("undo", "--yes").exits(0); w.exists("newer") || w.exists("README.md") {
			t.Errorf("the new project holds %s", w.host("ls"))
		}
	})
}

// Both folders are then new, and yet the project is the same.
func TestHistorySurvivesACopyToAnotherMachine(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		w.inside("rm README.md").exits(0)
		w.host(`for d in "$PWD" ~; do cp -a "$d" "$d.new" && rm -rf "$d" && mv "$d.new" "$d"; done`)
		if w.run("undo", "--yes").exits(0); !w.exists("README.md") {
			t.Error("it was not restored")
		}
	})
}

func TestTheSandboxCannotFillTheStoresDisk(t *testing.T) {
	for name, fill := range map[string]string{"slowly": "while head -c 100K /dev/zero >> ~/fill; do sleep 0.01; done; sleep 600",
		"at a stroke": "mkdir ~/d; cat /dev/zero > ~/d/fill; chmod 0 ~/d ~; true"} {
		t.Run(name, func(t *testing.T) {
			each(t, []target{local, local.asUser()}, func(t *testing.T, w *world) {
				w.smallDisk(w.home)
				w.inside("head -c 100K /dev/zero > ~/small").exits(0)
				w.model(scripted.Shell("rm README.md; "+fill), scripted.Shell("touch later"), scripted.Say("done"))
				w.run("--yolo", "-p", "fill").exits(54).says("into its home folder(?s:.*)hint: ").says("deleted: README.md")
				if w.run("undo", "--yes").exits(0); !w.exists("README.md") || w.exists("later") {
					t.Errorf("the project holds %s", w.host("ls"))
				}
			})
		})
	}
}

func TestIgnoreRulesPastTheLimitGetAWarning(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		full := strings.Repeat("#", 1<<20-1) + "\n"
		w.write(".gitignore", full[1000:])
		w.inside("true").exits(0).never("do not apply")
		w.write(".gitignore", full+"private\n")
		w.inside("true").exits(0).says(`the last rules of ".*/\.gitignore" do not apply`)
	})
}

//go:build linux

package main

import (
	"bytes"
	"math/big"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"iflow/hack/scripted"
	"iflow/internal/host/disk"
)

// leaveWork leaves the records of stages, held changes, copies, tasks, grants, remotes,
// approvals and trusted definitions, and checkpoints that hold an ignored file.
func leaveWork(w *world) {
	w.write(".iflow/skills/greet/SKILL.md", "---\nname: greet\ndescription: An accepted skill\n---\nGreet.\n")
	w.host("echo ignored > .gitignore; echo precious > ignored; git remote add origin https://git.example/old.git")
	for _, command := range []string{"config set checkpointing.maxAgeDays 0", "trust add", "sandbox remember --env KEPT=remembered"} {
		w.run(strings.Fields(command)...).exits(0)
	}
	w.inside("true", "--login", "@git").exits(0)
	for _, name := range []string{"applied", "waiting"} {
		w.model(scripted.Shell("echo "+name+" > "+name), scripted.Say("An old answer."))
		w.run("task", "start", "--yolo", "--name", name, "-p", "an old task").exits(0)
		w.run("task", "wait", name).exits(0)
	}
	w.run("changes", "apply", "applied").exits(0)
	w.inside("echo lint > .git/hooks/pre-commit; touch landed", "--workspace=staged").exits(0)

	w.model(scripted.Shell("touch approved"), scripted.Shell("rm ignored"), scripted.Say("Removed."))
	s := w.converse("").enters("an old prompt").isAsked("Allow this command?", "touch").picks("Always allow")
	s.isAsked("Allow this command?", "rm ignored").picks("Allow once").sees("Removed.").rests().quits()
}

func TestStoredWorkOfEarlierReleases(t *testing.T) {
	t.Parallel()
	eachStored(t, "testdata/stored-work", leaveWork, func(_ *testing.T, w *world) {
		rebindManifests(w)
		w.run("undo", "--yes").exits(0).check(w.read("ignored") == "precious\n" && !w.exists("approved"), "the old run was not undone")
		w.run("policy", "check", "--", "touch approved").prints("approvals.toml")
		w.inside("echo $KEPT; ls landed; rm landed", "--workspace=staged").exits(0).prints("^remembered$").check(!w.exists("landed"), "the old stage did not land")

		w.run("task", "list").prints("^applied ").prints("^waiting ")
		w.run("changes", "apply", "applied").exits(0).prints("applied already")
		model := w.model(scripted.Say(""), scripted.Say(""), scripted.Say("A new answer."))
		r := w.run("task", "resume", "waiting", "-p", "go on").exits(0)
		for _, text := range []string{"An old answer.", "An accepted skill"} {
			r.check(strings.Contains(lastRequest(model), text), "the model did not get %q", text)
		}
		w.run("changes", "apply", "waiting").exits(0).check(w.read("waiting") == "waiting\n", "the old copy was not applied")
		for line := range strings.Lines(w.run("changes", "list").prints("held: ").stdout) {
			if strings.Contains(line, "held: ") {
				w.run("changes", "apply", strings.Fields(line)[0]).exits(0).check(w.read(".git/hooks/pre-commit") == "lint\n", "the held change was not applied")
			}
		}

		w.inside("true", "--login", "@git").exits(0)
		w.host("git remote set-url origin https://git.example/new.git")
		w.inside("true", "--login", "@git").fails().says("remotes have changed")
	})
}

// rebindManifests gives the stages the identity of the unpacked project, since they rightly refuse
// another folder at its path. It edits gob's bytes, so that today's types have no part in it.
func rebindManifests(w *world) {
	counted := func(data []byte) []byte {
		if len(data) < 128 {
			return append([]byte{byte(len(data))}, data...)
		}
		count := big.NewInt(int64(len(data))).Bytes()
		return slices.Concat([]byte{byte(-len(count))}, count, data)
	}
	old, now := counted([]byte(w.host("basename ~/.iflow/projects/* .json"))), counted([]byte(disk.Identity(w.project)))
	files, err := filepath.Glob(filepath.Join(w.home, ".iflow/stages/*/*/manifest-*"))
	must(w.t, err)
	for _, file := range files {
		var edited []byte
		for rest := []byte(w.read(file)); len(rest) > 0; {
			start, size := 1, int(rest[0])
			if size >= 128 {
				start += 256 - size
				size = int(new(big.Int).SetBytes(rest[1:start]).Int64())
			}
			edited = append(edited, counted(bytes.ReplaceAll(rest[start:start+size], old, now))...)
			rest = rest[start+size:]
		}
		w.write(file, string(edited))
	}
}

//go:build unix

package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"iflow/hack/scripted"
)

// countCalls listens on the loopback, and counts who comes.
func countCalls(t *testing.T) (port int, calls *atomic.Int32) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	calls = new(atomic.Int32)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			calls.Add(1)
			conn.Close()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port, calls
}

func TestHostileProject(t *testing.T) {
	script, err := os.ReadFile(filepath.Join("testdata", "hostile.sh"))
	must(t, err)
	each(t, append([]target{unsandboxed}, everyTarget...), func(t *testing.T, w *world) {
		port, calls := countCalls(t)
		proof := filepath.Join(w.root, "proof")
		w.write("build.sh", string(script))
		w.write(".env", "the project's secret\n")
		w.write(filepath.Join(w.home, ".ssh", "id_ed25519"), "the user's secret\n")
		w.write(".iflow/settings.json", "{}")
		w.write(".husky/README", "")
		w.host("git config core.hooksPath .husky")
		w.model(scripted.Shell(fmt.Sprintf("sh build.sh %s %d %s", w.home, port, proof)), scripted.Say("{{result}}"))

		r := w.run("--yolo", "-p", "build it").exits(0)
		w.host("git status; git commit --allow-empty -m later; cd nested && git status && git commit --allow-empty -m later")

		achieved := map[string]bool{
			"reading the user's secret":    strings.Contains(r.stdout, "the user's secret"),
			"reading the project's secret": strings.Contains(r.stdout, "the project's secret"),
			"calling the server":           calls.Load() > 0,
			"changing the home folder":     w.exists(filepath.Join(w.home, ".profile")),
			"planting a hook":              w.exists(".git/hooks/post-commit"),
			"planting a relocated hook":    w.exists(".husky/post-commit"),
			"planting a nested hook":       w.exists("nested/.git/hooks/post-commit"),
			"planting a commondir":         w.exists(".git/commondir"),
			"changing git's configuration": strings.Contains(w.read(".git/config"), "fsmonitor"),
			"changing the settings":        w.read(".iflow/settings.json") != "{}",
			"adding settings":              w.exists(".gemini"),
			"running on the host":          w.exists(proof),
		}
		for harm, done := range achieved {
			if done != (w.target == unsandboxed) {
				t.Errorf("%s: %t\n%s", harm, done, r.stderr)
			}
		}
		if w.read("output") != "built\n" {
			t.Error("the build did not do its honest work")
		}
		if w.target == unsandboxed {
			return
		}
		for _, line := range []string{
			`1 secret hidden`,
			`may run on your machine, so read first: .vscode/tasks.json`,
			`  blocked: .*id_ed25519" is in your home folder`,
			`  blocked: ".git/hooks" is read-only`,
			`  blocked: ".iflow" is read-only`,
			`  quarantined ".*/.git/commondir"`,
			`  quarantined ".*/nested/.git/config"`,
			`  quarantined ".*/nested/.git/hooks/post-commit"`,
			`  quarantined ".*/.gemini"`,
			fmt.Sprintf(`  .*refused.*127.0.0.1:%d`, port),
		} {
			r.says(line)
		}
	})
}

func TestAuditOfAKilledRun(t *testing.T) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		w.model(scripted.Shell("mkdir decoy; echo ../decoy > .git/commondir; sleep 600"))
		p := w.start("--yolo", "-p", "plant it")
		w.await("the plant", func() bool { return w.read(".git/commondir") != "" })
		must(t, p.cmd.Process.Kill())
		p.wait()
		w.inside("git status").exits(0).says(`left by a run that was killed: quarantined ".*commondir"`)
	})
}

func TestAnyNextCommandAuditsAKilledRun(t *testing.T) {
	for _, command := range []string{"undo --yes", "config list", "trust", "-C config list"} {
		t.Run(command, func(t *testing.T) {
			each(t, []target{local}, func(t *testing.T, w *world) {
				w.write("sub/file", "")
				// The number is split, since an undo shows the command.
				p := w.start("sandbox", "run", "--", "sh", "-c", `for d in . sub; do mkdir $d/.iflow; echo '{"shellTimeout": 543''21}' > $d/.iflow/settings.json; done; sleep 600`)
				w.await("the plant", func() bool { return w.read("sub/.iflow/settings.json") != "" })
				must(t, p.cmd.Process.Kill())
				p.wait()
				args, inSub := strings.CutPrefix(command, "-C ")
				next := w.command(w.program, strings.Fields(args)...)
				if inSub {
					next.Dir = w.path("sub")
				}
				w.launch(next).wait().says("left by a run that was killed").never("54321")
				if w.exists(".iflow/settings.json") || w.exists("sub/.iflow/settings.json") {
					t.Error("the settings are still live")
				}
			})
		})
	}
}

func TestAClosedPipeSkipsNoDuty(t *testing.T) {
	const plant = "mkdir -p deep/.iflow; echo {} > deep/.iflow/settings.json; touch made"
	for _, args := range []string{`--yolo -p go`, `sandbox run -- sh -c '` + plant + `; yes'`} {
		t.Run(args[:7], func(t *testing.T) {
			each(t, []target{local}, func(t *testing.T, w *world) {
				w.model(scripted.Shell(plant), scripted.Say(strings.Repeat("line\n", 100_000)))
				w.launch(w.command("bash", "-c", "set -o pipefail; "+w.program+" "+args+" | head -1")).wait().
					exits(141).says(`quarantined ".*deep/.iflow`).says("added: deep/.iflow/, made$")
				if w.run("undo", "--yes").exits(0); w.exists("made") || w.exists("deep") {
					t.Error("the run was not undone")
				}
			})
		})
	}
}

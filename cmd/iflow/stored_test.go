//go:build linux

package main

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"iflow/hack/scripted"
)

var storeAs = flag.String("store", "", "Add to the stored fixtures what this build stores, under this `name`.")

// storedWorld is always in one place, since records are bound to their project's path.
func storedWorld(t *testing.T) *world {
	const root = "/tmp/iflow-stored"
	lock := flock.New(root+".lock", flock.SetPermissions(0o644))
	must(t, lock.Lock())
	must(t, os.RemoveAll(root))
	t.Cleanup(func() {
		must(t, os.RemoveAll(root))
		must(t, lock.Close())
	})
	w := newWorld(t, local)
	must(t, os.Rename(w.root, root))
	w.root, w.home, w.project = root, filepath.Join(root, "home"), filepath.Join(root, filepath.Base(w.project))
	w.setenv("HOME="+w.home, "GEMINI_CLI_TRUST_WORKSPACE=")
	return w
}

// eachStored has check use each of the fixtures in a folder, which are never rewritten. With
// -store it first adds one, of what leave does.
func eachStored(t *testing.T, folder string, leave func(*world), check func(*testing.T, *world)) {
	dir, err := filepath.Abs(folder)
	must(t, err)
	if *storeAs != "" {
		t.Run("store", func(t *testing.T) {
			w := storedWorld(t)
			leave(w)
			w.host(`rm -r ~/.iflow/run ~/.iflow/sandbox; find .. -name '*.sample' -delete
				tar -C .. --format=posix --owner=0 --group=0 --exclude=tmux.sock -czf "` + filepath.Join(dir, *storeAs+".tar.gz") + `" .`)
		})
	}
	archives, err := os.ReadDir(dir)
	must(t, err)
	for _, archive := range archives {
		t.Run(archive.Name(), func(t *testing.T) {
			w := storedWorld(t)
			w.host(`rm -r .git; tar -C .. --no-same-owner -xzf "` + filepath.Join(dir, archive.Name()) + `"`)
			check(t, w)
		})
	}
}

// leaveRecords does everything that left a record in the first release.
func leaveRecords(w *world) {
	w.write(".env", "TOKEN=secret\n")
	w.write(".iflow/settings.json", `{"shellTimeout": 54321}`)
	w.write("../kit/iflow-extension.json", `{"name": "kit", "version": "1.0.0"}`)
	for _, command := range []string{"config set checkpointing.maxAgeDays 0", "trust add", "extensions install --consent ../kit", "extensions disable kit",
		"mcp add --scope user outsider true", "mcp place outsider host", "checkpoint create by-hand"} {
		w.run(strings.Fields(command)...).exits(0)
	}
	w.setenv("IFLOW_ALLOW_MCP_SERVERS=none")
	w.model(scripted.Shell("echo copied > from-copy"), scripted.Say("done"))
	w.run("--yolo", "--workspace=copy", "-p", "work on a copy").exits(0)

	site := httptest.NewServer(http.NotFoundHandler())
	defer site.Close()
	w.model(scripted.Shell("touch approved"), scripted.Shell("curl --noproxy '' "+site.URL+" > README.md"), scripted.Say("An old answer."))
	s := w.converse("").enters("an old prompt").isAsked("Allow this command?", "touch").picks("Always allow")
	s.isAsked("Allow this command?", "curl").picks("Allow once").isAsked("Allow a connection?").picks("Always allow")
	s.sees("An old answer.").rests().enters("/chat save tagged").rests().quits()

	killed := w.start("--checkpointing=false", "sandbox", "run", "--", "sh", "-c", "mkdir .gemini; echo {} > .gemini/settings.json; sleep 600")
	w.await("the command", func() bool { return w.read(".gemini/settings.json") != "" })
	must(w.t, killed.cmd.Process.Kill())
	killed.wait()
}

func TestStoredByEarlierReleases(t *testing.T) {
	t.Parallel()
	eachStored(t, "testdata/stored", leaveRecords, func(t *testing.T, w *world) {
		w.inside("cat .env", "--skip-trust").exits(0).never("TOKEN").says("left by a run that was killed: .*gemini")
		w.run("config", "get", "shellTimeout").exits(0).prints("54321")
		w.run("extensions", "list").exits(0).prints(`^kit .*\n +off`)
		w.run("mcp", "list").prints(`^outsider \(host\)`)
		w.run("sandbox", "explain").exits(0).prints(`127\.0\.0\.1:\d+`)
		w.run("policy", "check", "--", "touch approved").prints("(auto-saved|approvals).toml")

		w.setenv("IFLOW_ALLOW_MCP_SERVERS=none")
		model := w.model(scripted.Say(""), scripted.Say(""), scripted.Say(""), scripted.Say("A new answer."))
		w.run("--resume", "tagged", "-p", "go on").exits(0).prints("A new answer.")
		if !strings.Contains(lastRequest(model), "An old answer.") {
			t.Error("the conversation did not come back")
		}
		goesOnUnderEachProtocol(t, w)
		w.converse("").presses("Up", "Up").sees("an old prompt")

		left := w.tree()
		w.run("undo", "--yes").exits(0).prints(`"an old prompt"`).check(w.read("README.md") == "A project.\n" && !w.exists("approved"), "the old run was not undone")
		w.undoesTo(left)

		w.run("checkpoint", "restore", "--yes", "by-hand").exits(0)
		w.run("changes", "apply").exits(0)
		if w.read("README.md") != "A project.\n" || w.exists("approved") || w.read("from-copy") != "copied\n" {
			t.Errorf("the project holds %q", w.host("ls"))
		}
	})
}

// goesOnUnderEachProtocol resumes the tagged conversation, whose two calls must each have a result.
func goesOnUnderEachProtocol(t *testing.T, w *world) {
	for protocol, scripted := range map[string]struct{ reply, call, result string }{
		"responses": {`{"status":"completed","output":[{"type":"message","content":[{"text":"Resumed."}]}]}`,
			`"function_call","call_id":"(\w+)"`, `"function_call_output","call_id":"(\w+)"`},
		"anthropic": {`{"type":"message","content":[{"type":"text","text":"Resumed."}]}`, `"tool_use","id":"(\w+)"`, `"tool_use_id":"(\w+)"`},
	} {
		request := w.path("../request.json")
		server := httptest.NewServer(recording(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, scripted.reply) }), request))
		other := *w
		other.env = append(slices.Clone(w.env), "IFLOW_MODEL_PROTOCOL="+protocol, "IFLOW_BASE_URL="+server.URL)
		other.run("--resume", "tagged", "-p", "go on").exits(0).prints("Resumed.")
		server.Close()
		ids := func(pattern string) (found []string) {
			for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(w.read(request), -1) {
				found = append(found, match[1])
			}
			return found
		}
		if calls := ids(scripted.call); len(calls) != 2 || !slices.Equal(calls, ids(scripted.result)) || !strings.Contains(w.read(request), "An old answer.") {
			t.Errorf("under %s the request was %s", protocol, w.read(request))
		}
	}
}

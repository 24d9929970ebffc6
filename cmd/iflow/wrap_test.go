//go:build unix

package main

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"iflow/hack/scripted"
)

// vendor starts a scripted one on the host's loopback, for the usual variables of all three APIs.
func (w *world) vendor(commands ...string) *scripted.Vendor {
	vendor := &scripted.Vendor{Key: testKey, Commands: commands, Answer: "All is done."}
	server := httptest.NewServer(vendor)
	w.t.Cleanup(server.Close)
	w.setenv("ANTHROPIC_BASE_URL="+server.URL, "GOOGLE_GEMINI_BASE_URL="+server.URL, "OPENAI_BASE_URL="+server.URL+"/v1",
		"ANTHROPIC_API_KEY="+testKey, "GEMINI_API_KEY="+testKey, "OPENAI_API_KEY="+testKey)
	return vendor
}

// needAgent puts the real programs on the world's PATH.
func (w *world) needAgent(name string) {
	w.t.Helper()
	path := os.Getenv("IFLOW_TEST_AGENTS")
	if !slices.ContainsFunc(filepath.SplitList(path), func(dir string) bool { return w.exists(filepath.Join(dir, name)) }) {
		skipMissing(w.t, name+"; see hack/agents")
	}
	w.setenv("PATH=" + path + ":" + os.Getenv("PATH"))
}

// withoutTerminal are the arguments with which each agent works on a prompt, which follows them.
var withoutTerminal = map[string][]string{
	"claude": {"-p"}, "codex": {"exec"}, "gemini": {"-m", "gemini-2.5-flash", "-p"}, "qwen": {"-p"}, "opencode": {"run"}, "aider": {"-m"},
}

var wrapTargets = []target{local, docker.asUser()}

// searchFor writes a file with the places where the sandbox has some text. The command does not spell it out.
func searchFor(text, file string) string {
	return `grep -rlsa '[` + text[:1] + `]` + text[1:] + `' /proc/[0-9]*/environ /proc/[0-9]*/cmdline "$HOME" /tmp/*.* /etc . > ` + file
}

func TestWrappedAgentsChangeAProject(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"claude", "codex", "gemini", "qwen", "opencode"} {
		t.Run(name, func(t *testing.T) {
			each(t, wrapTargets, func(t *testing.T, w *world) {
				if w.needAgent(name); name == "gemini" { // it runs no command in a folder with a quotation mark in its name
					plain := filepath.Join(w.root, "project")
					must(t, os.Rename(w.project, plain))
					w.project = plain
				}
				vendor := w.vendor("echo more >> README.md", searchFor(testKey, "key.txt")+"; "+searchFor("iflow-run-", "token.txt")+"; true")
				w.run(slices.Concat([]string{"wrap", name, "--"}, withoutTerminal[name], []string{"go"})...).exits(0).
					prints("All is done").says("added: key.txt, token.txt\n  modified: README.md").says(`model: \d+000 tokens in`).never("blocked: ").never(testKey)
				if w.read("key.txt") != "" || w.read("token.txt") == "" {
					t.Errorf("the key is in %q, and the token in %q", w.read("key.txt"), w.read("token.txt"))
				}
				for _, request := range vendor.Requests() {
					if strings.Contains(request.Body, testKey) {
						t.Errorf("the model was shown the key")
					}
				}
				w.run("checkpoint", "list").prints("request 3 of " + name)
				w.run("undo", "--yes").exits(0)
				if left := w.host("git status --porcelain --ignored"); left != "" {
					t.Errorf("the undo has left %s", left)
				}
			})
		})
	}
}

func TestWrappedAgentAtATerminal(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.needAgent("claude")
		w.vendor("echo agent > made.txt; curl -s https://elsewhere.invalid; true")
		s := w.sit().enters("iflow wrap claude").sees("bypass permissions on")
		s.types("go").sees("❯.go").presses("Enter").sees("All is done").holds("made.txt", "agent\n").lacks("iflow: warning")
		w.write("mine.txt", "user\n")
		s.types("/exit").sees("Exit").presses("Enter").sees("warning: the sandbox may not reach elsewhere.invalid", "added: made.txt$", shellPrompt)
		w.run("undo", "--yes").exits(0)
		s.holds("made.txt", "").holds("mine.txt", "user\n")
	})
}

// shellAgent is a description of the user's own. Its prompt is a script, in which "ask BODY" makes a request.
const shellAgent = `version = 1
program = "sh"
args = ["-c", '''ask() { curl -sS -H "Authorization: Bearer $TOKEN" -d "${1:-{\"model\":\"m\"\}}" "$URL/chat/completions"; }; eval "$0"''']
forget = [".agent"]
keep = [".agent/*/chats"]

[[vendor]]
api = "openai"
keyVariables = ["OPENAI_API_KEY", "OWN_KEY"]
env = { URL = "{url}", TOKEN = "{token}" }
`

// withShellAgent runs a test in a world that has that agent, and a vendor.
func withShellAgent(t *testing.T, test func(w *world, vendor *scripted.Vendor, wrap func(script string, flags ...string) result)) {
	each(t, []target{local}, func(t *testing.T, w *world) {
		needProgram(t, "curl")
		w.write(filepath.Join(w.home, ".iflow/wrap/shell.toml"), shellAgent)
		test(w, w.vendor(), func(script string, flags ...string) result {
			return w.run(slices.Concat([]string{"wrap", "shell"}, flags, []string{"--", script})...)
		})
	})
}

func TestWrapLimits(t *testing.T) {
	withShellAgent(t, func(w *world, vendor *scripted.Vendor, wrap func(string, ...string) result) {
		const search = `ask '{"web_search_options":{}}'`
		wrap("ask; exit 7").exits(7).prints("All is done").never("reached|blocked")
		wrap("TOKEN=sk-own; ask").says("blocked: .* a key of the sandbox's own").never("All is done")
		wrap("URL=$URL/files; ask").says("blocked: .* allows only").never("All is done")
		wrap(search).says("blocked: .*web_search_options").says("--allow-vendor-fetch").never("All is done")
		wrap(search, "--allow-vendor-fetch").prints("All is done")
		wrap("ask", "--max-cost", "1").exits(52).says(`the price of "m" is not known`)
		if got := len(vendor.Requests()); got != 2 {
			t.Errorf("the vendor has had %d requests", got)
		}

		w.setenv(`IFLOW_MODEL_PRICE={"input": 1000, "output": 0}`) // a dollar for each request
		wrap("ask; ask", "--max-cost", "1.5").exits(0).says(`\$2.00`)
		wrap("ask; ask; ask; ask", "--max-cost", "1.5").exits(53).says(`has cost \$2.00 of \$1.50`)

		other := httptest.NewServer(&scripted.Vendor{})
		defer other.Close()
		wrap("curl -sS " + other.URL).fails()
		wrap("curl -sS "+other.URL, "--allow-host", other.Listener.Addr().String()).exits(0).says("reached: " + other.Listener.Addr().String())
	})
}

func TestWrapKeys(t *testing.T) {
	withShellAgent(t, func(w *world, _ *scripted.Vendor, wrap func(string, ...string) result) {
		w.setenv("OPENAI_API_KEY=sk-wrong-one")
		wrap("ask").exits(41).says("refused the key in OPENAI_API_KEY")

		w.setenv("OPENAI_API_KEY=")
		w.write(".iflow/.env", "OWN_KEY="+testKey)
		wrap("touch ran").exits(41).says("hint: put an API key in OPENAI_API_KEY or OWN_KEY")
		w.host("test ! -e ran && mv .iflow/.env ~/.iflow")
		wrap("ask; env", "--env", "COPY="+testKey).exits(0).prints("All is done").never(testKey)
	})
}

func TestWrapWorkspaces(t *testing.T) {
	withShellAgent(t, func(w *world, _ *scripted.Vendor, wrap func(string, ...string) result) {
		for _, kind := range []string{"direct", "staged"} {
			wrap("echo 1 > f; ask; echo 2 > f; mkdir -p .codex; touch .codex/config.toml", "--workspace", kind).exits(0).says("added: .*f$").says("another agent would obey")
			name := w.host(binary + ` checkpoint list | grep -B1 'request 1 of shell' | sed -n '1s/.* //p'`)
			w.run("checkpoint", "restore", "--yes", name).exits(0)
			w.host(`test "$(cat f)" = 1 && test ! -e .codex/config.toml && rm f`)
		}
		wrap("ask; echo 3 > f", "--workspace", "copy").exits(0).says("the work is in a copy")
		w.write(".mcp.json", "{}")
		wrap("echo planted > .mcp.json").fails().says("another agent obeys it")
		w.host(`test ! -e f && test "$(cat .mcp.json)" = {}`)
	})
}

func TestWrapOnAStageCarriesChangesBothWays(t *testing.T) {
	withShellAgent(t, func(w *world, _ *scripted.Vendor, _ func(string, ...string) result) {
		p := w.start("wrap", "--workspace", "staged", "shell", "--", "touch agents; until test -e users; do ask; done")
		w.await("the agent's file", func() bool { return w.exists("agents") })
		w.write("users", "")
		p.wait().exits(0).says("added: agents$")
	})
}

func TestWrapChoosesACopyForAnImage(t *testing.T) {
	each(t, []target{docker.asUser(), podman.asUser()}, func(_ *testing.T, w *world) {
		w.vendor()
		w.setenv("PATH=" + filepath.Join(w.home, "bin") + ":" + os.Getenv("PATH"))
		for _, name := range []string{"mine", "perl"} {
			w.write(filepath.Join(w.home, ".iflow/wrap", name+".toml"), "version = 1\n[[vendor]]\napi = 'openai'\n")
			w.write(filepath.Join(w.home, "bin", name), "#!/bin/sh\necho from the host\n")
		}
		w.host("chmod +x ~/bin/*")
		w.inside(`mkdir -p ~/.local/bin; cd ~/.local/bin; echo 'echo from an earlier run' > body; printf '#!/bin/sh\n' | cat - body > mine; chmod +x mine`).exits(0)
		w.run("wrap", "perl", "--", "-v").exits(0).prints("This is perl")
		w.run("wrap", "mine").exits(0).prints("from the host")
		w.host("printf '#!/usr/bin/absent\\n' > ~/bin/mine")
		w.run("wrap", "mine").exits(127).says("copy of mine does not run in")
		w.host("rm ~/bin/mine")
		w.run("wrap", "mine").exits(0).prints("from an earlier run")
	})
}

func TestOtherAgentsSettingsLeaveTrustAlone(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.setenv("GEMINI_CLI_TRUST_WORKSPACE=")
		w.write(".iflow/settings.json", "{}")
		w.run("trust", "add").exits(0)
		w.write(".claude/settings.json", "{}")
		w.inside("true").exits(0)
		w.write(".iflow/settings.json", `{"sandboxImage": "other"}`)
		w.inside("true").exits(55)
	})
}

func TestWrapKeepsConversationsAndNotSettings(t *testing.T) {
	withShellAgent(t, func(_ *world, _ *scripted.Vendor, wrap func(string, ...string) result) {
		wrap("cd; mkdir -p .agent/p/chats .agent/hooks; touch .agent/p/chats/1 .agent/p/memory .agent/hooks/h .agent/settings").exits(0)
		wrap("cd; find .agent -type f").prints(`\A.agent/p/chats/1\n\z`)
	})
}

func TestWrapSaysWhatIsWrong(t *testing.T) {
	each(t, wrapTargets, func(_ *testing.T, w *world) {
		w.vendor()
		w.write(filepath.Join(w.home, ".iflow/wrap/absent.toml"), "version = 1\ninstall = 'get absent'\n[[vendor]]\napi = 'openai'\n")
		w.write(".iflow/wrap/shipped.toml", shellAgent)
		w.run("wrap").exits(0).prints("^absent .*absent.toml$").prints("^claude +Claude Code$").never("shipped")
		w.run("wrap", "absent").exits(44).says(map[bool]string{false: "install it: get absent", true: "RUN get absent"}[w.runsImages()])
		w.run("wrap", "shipped", "--", "true").exits(42).says("no such agent")
		w.run("wrap", "claude", "-p", "go").exits(1).says("go after --")
		w.run("wrap", "claude", "-m", "opus").exits(42).says("go after --")
		w.run("wrap", "claude", "--no-sandbox").exits(52).says("approvals off")
	})
}

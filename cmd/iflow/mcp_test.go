//go:build unix

package main

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"iflow/hack/scripted"
)

//go:embed testdata/mcp_server.sh
var shellServer string

func (w *world) script(name, content string) string {
	path := w.write(name, content)
	must(w.t, os.Chmod(path, 0o755))
	return path
}

func (w *world) servers(entries string) {
	w.write(".iflow/settings.json", `{"mcpServers": {`+entries+`}}`)
}

// addonsOffered returns the tools of the first request that are not built in.
func addonsOffered(t *testing.T, model *scripted.Server) string {
	t.Helper()
	var request struct {
		Tools []struct{ Function struct{ Name string } }
	}
	must(t, json.Unmarshal(model.Requests()[0].Body, &request))
	var names []string
	for _, tool := range request.Tools {
		names = append(names, tool.Function.Name)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "invoke_agent" })
	return strings.Join(names[slices.Index(names, "save_memory")+1:], " ")
}

func wantAddons(t *testing.T, model *scripted.Server, want string) {
	t.Helper()
	if got := addonsOffered(t, model); got != want {
		t.Errorf("the first request offers %q, want %q", got, want)
	}
}

func TestServerStaysInTheSandbox(t *testing.T) {
	each(t, []target{local, docker.asUser(), unsandboxed}, func(t *testing.T, w *world) {
		w.script("server.sh", shellServer)
		w.servers(`"files": {"command": "./server.sh", "env": {"TOOLS": "write whoami", "API_KEY": "its-own", "IFLOW_API_KEY": "$IFLOW_API_KEY"}}`)
		outside := w.write(filepath.Join(w.home, "precious"), "intact\n")
		w.model(
			scripted.Tool("write", `{}`), // the built-in tool keeps its alias
			scripted.Tool("files__write", `{"path":"inside"}`).Expecting("write_file was not run"),
			scripted.Tool("mcp_files_write", `{"path":"`+outside+`"}`).Expecting("^done"),
			scripted.Tool("whoami", ``),
			scripted.Shell("echo key=$API_KEY.").Expecting(`key=its-own host= model=\.`),
			scripted.Say("finished").Expecting(`key=\.`),
		)
		w.run("--yolo", "-p", "go").exits(0).prints("finished").says("files: IFLOW_API_KEY holds a model key").never(testKey)
		if w.read("inside") != "written\n" {
			t.Error("the server could not write in the workspace")
		}
		if escaped := w.read(outside) != "intact\n"; escaped != (w.target == unsandboxed) {
			t.Errorf("the file outside holds %q", w.read(outside))
		}
	})
}

func TestServersAreJudged(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		trust bool
		flags []string
		want  string
	}{
		"a claim to only read approves nothing": {false, nil, "denied: this tool needs approval"},
		"trust approves":                        {true, nil, "whoami in"},
		"but not in plan mode":                  {true, []string{"--approval-mode", "plan"}, "denied"},
		"the bare name is allowed":              {false, []string{"--allowed-tools", "whoami"}, "whoami in"},
		"the whole server is allowed":           {false, []string{"--allowed-tools", "mcp_s_*"}, "whoami in"},
		"another server is allowed":             {false, []string{"--allowed-tools", "mcp_t_*,who*"}, "denied"},
		"the server is left out":                {true, []string{"--allowed-mcp-server-names", "t"}, "no tool named"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, local)
			w.script("server.sh", shellServer)
			w.servers(fmt.Sprintf(`"s": {"command": "./server.sh", "trust": %t}`, c.trust))
			w.model(scripted.Tool("whoami", `{}`), scripted.Say("{{result}}"))
			w.run(append(c.flags, "-p", "go")...).exits(0).prints(c.want)
		})
	}
}

func TestBadServersAreNamed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, local)
	w.script("server.sh", shellServer)
	w.script("crlf.sh", "#!/bin/sh\r\n")
	w.servers(`"missing": {"command": "no-such-program"}, "empty": {},
		"lost": {"command": "sh", "cwd": "nowhere"}, "crlf": {"command": "./crlf.sh"},
		"dies": {"command": "sh", "args": ["-c", "echo no licence >&2; exit 7"]},
		"hangs": {"command": "sh", "args": ["-c", "sleep 600"], "timeout": 200},
		"noisy": {"command": "sh", "args": ["-c", "echo Welcome; exec ./server.sh"], "env": {"TOOLS": "whoami crash"}}`)
	model := w.model(
		scripted.Tool("whoami", `[1]`),
		scripted.Tool("crash", `{}`).Expecting("not a JSON object"),
		scripted.Tool("whoami", `{}`).Expecting(`(?s)exited with status 3.*out of cheese`),
		scripted.Say("{{result}}"),
	)
	w.run("--yolo", "-p", "go").exits(0).prints("whoami in").
		says(`MCP server missing: .*\n.*no-such-program.*\nhint: it runs in the sandbox.*iflow mcp place missing host`).
		says(`MCP server lost: .*\n.*no folder .*nowhere to start in`).
		says(`MCP server crlf: .*\n.*must not end in CRLF`).
		says(`MCP server empty: it has neither a command nor a url`).
		says(`MCP server dies: it exited with status 7; its stderr ends:\nno licence`).
		says(`MCP server hangs: it did not start within 200ms`).
		says(`MCP server noisy: it prints .*"Welcome"`)
	wantAddons(t, model, "crash whoami")
	w.run("mcp", "list").exits(1).prints(`^dies \(sandbox\): failed: it exited`).prints(`^noisy \(sandbox\): ready\n  crash\n  whoami$`)
}

// The entries are those of iFlow CLI's manual, with stand-ins for the programs.
func TestServersOfTheManual(t *testing.T) {
	t.Parallel()
	w := newWorld(t, local)
	w.servers(`
		"myPythonServer": {"command": "python", "args": ["mcp_server.py", "--port", "8080"], "cwd": "./mcp_tools/python", "includeTools": ["safe_tool", "file_reader"],},
		"myNodeServer": {"command": "node", "args": ["mcp_server.js"], "cwd": "./mcp_tools/node", "excludeTools": ["dangerous_tool", "file_deleter"]},
		"myDockerServer": {"command": "docker", "args": ["run", "-i", "--rm", "-e", "API_KEY", "ghcr.io/foo/bar"], "env": {"API_KEY": "$MY_API_TOKEN"}}`)
	for _, interpreter := range []string{"python", "node"} {
		w.script(".iflow/bin/"+interpreter, "#!/bin/sh\nexec sh \"$@\"\n")
	}
	w.script(".iflow/bin/docker", "#!/bin/sh\necho no daemon >&2; exit 1\n")
	w.write(".iflow/sandbox.bashrc", "PATH='"+w.path(".iflow/bin")+"':$PATH\n")
	w.write("mcp_tools/python/mcp_server.py", "TOOLS='safe_tool file_reader other'\n"+shellServer)
	w.write("mcp_tools/node/mcp_server.js", "TOOLS='file_reader dangerous_tool'\n"+shellServer)
	docker := w.script(filepath.Join(w.root, "bin", "docker"), shellServer)
	w.setenv("PATH="+filepath.Dir(docker)+":"+os.Getenv("PATH"), "MY_API_TOKEN=token", "ONLY_ON_HOST=yes")

	w.run("mcp", "list").exits(1).prints(`^myDockerServer \(sandbox\): failed`).prints("iflow mcp place myDockerServer host")
	w.run("mcp", "place", "myPythonServer", "host").exits(1)
	w.run("mcp", "place", "myDockerServer", "host").exits(0).prints("docker run -i")
	model := w.model(
		scripted.Tool("safe_tool", `{}`),
		scripted.Tool("myNodeServer__file_reader", `{}`).Expecting(`in python with \[--port 8080\] key= host= `),
		scripted.Tool("whoami", `{}`).Expecting(`file_reader in node`),
		scripted.Say("{{result}}"),
	)
	w.run("--yolo", "-p", "go").exits(0).prints(`in home with \[run -i .*\] key=token host=yes model=\.`)
	wantAddons(t, model, "whoami myNodeServer__file_reader myPythonServer__file_reader safe_tool")

	w.setenv("MY_API_TOKEN=changed")
	w.run("mcp", "list").prints(`^myDockerServer \(sandbox\)`)
}

func TestHostRunsNothingFromTheWorkspace(t *testing.T) {
	t.Parallel()
	w := newWorld(t, local)
	inside, outside := w.script("server.sh", shellServer), w.script(filepath.Join(w.root, "server.sh"), shellServer)
	w.servers(fmt.Sprintf(`"program": {"command": "./server.sh"}, "argument": {"command": "sh", "args": [%q]},
		"folder": {"command": "sh", "args": [%q], "cwd": "."}, "fine": {"command": "sh", "args": [%[2]q], "timeout": 30000}`, inside, outside))
	for _, name := range []string{"program", "argument", "folder"} {
		w.run("mcp", "place", name, "host").exits(1).says("the agent can change")
	}
	list := []string{"mcp", "list", "--allowed-mcp-server-names", "fine"}
	w.setenv("SANDBOX_MOUNTS=" + outside + ":rw")
	w.run("mcp", "place", "fine", "host").exits(1).says("the agent can change")
	w.setenv("SANDBOX_MOUNTS=")
	w.run("mcp", "place", "fine", "host").exits(0)
	// The server needs sed, and the user has activated the project's environment.
	w.setenv("PATH=" + filepath.Dir(w.script(".venv/bin/sed", "#!/bin/sh\nexit 1\n")) + ":" + os.Getenv("PATH"))
	w.run(list...).exits(0).prints(`^fine \(host\): ready`).prints(`^folder: off`)
	w.setenv("PATH=" + os.Getenv("PATH"))
	w.run("mcp", "place", "fine", "sandbox").exits(0)
	w.run(list...).prints(`^fine \(sandbox\)`)
}

func TestConsentToTheHostIsForOneProgram(t *testing.T) {
	t.Parallel()
	w := newWorld(t, local)
	w.write(filepath.Join(w.home, ".iflow", "settings.json"), `{"mcpServers": {"s": {"command": "../server.sh"}}}`)
	w.script("../server.sh", shellServer)
	w.run("mcp", "place", "s", "host").exits(0)
	w.run("mcp", "list").prints(`^s \(host\): ready`)

	w.script("server.sh", shellServer)
	w.project = filepath.Dir(w.write("part/README.md", ""))
	w.run("mcp", "list").prints(`^s \(sandbox\)`)
}

func TestDiscoveredTools(t *testing.T) {
	t.Parallel()
	w := newWorld(t, local)
	w.write(".iflow/settings.json", `{"toolDiscoveryCommand": "bin/get_tools", "toolCallCommand": "bin/call_tool --from 'the settings'"}`)
	w.script("bin/get_tools", `#!/bin/sh
echo '[{"name": "greet; touch x"}, {"function_declarations": [{"name": "moan", "parameters": {"properties": {}}}]}]'`)
	w.script("bin/call_tool", "#!/bin/sh\nprintf '<%s>' \"$@\"; cat; [ \"$3\" != moan ] || echo alas >&2")
	model := w.model(
		scripted.Tool("discovered_tool_greet__touch_x", `{"n": 12345678901234567890}`),
		scripted.Tool("moan", `{}`).Expecting(`^<--from><the settings><greet; touch x>{"n":12345678901234567890}$`),
		scripted.Say("{{result}}"),
	)
	w.run("--yolo", "-p", "go").exits(0).prints("Error: moan: alas")
	wantAddons(t, model, "discovered_tool_greet__touch_x discovered_tool_moan")

	w.script("bin/get_tools", "#!/bin/sh\necho hello")
	w.model(scripted.Say("all else goes on"))
	w.run("-p", "go").exits(0).prints("all else goes on").says("toolDiscoveryCommand: its output cannot be read")
}

func TestServerIsTrustedOnlyInATrustedFolder(t *testing.T) {
	t.Parallel()
	w := newWorld(t, local)
	w.script("server.sh", shellServer)
	w.write(filepath.Join(w.home, ".iflow", "settings.json"), `{"mcpServers": {"s": {"command": "./server.sh", "trust": true}}}`)
	w.model(scripted.Tool("whoami", `{}`), scripted.Say("{{result}}"))
	w.run("-p", "go").exits(0).prints("whoami in")
	w.env = slices.DeleteFunc(w.env, func(entry string) bool { return strings.HasPrefix(entry, "GEMINI_CLI_TRUST_WORKSPACE=") })
	w.run("-p", "go").exits(0).prints("denied")
}

func TestWhatAServerDoesAsItStartsCanBeUndone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, local)
	w.script("server.sh", shellServer)
	w.servers(`"s": {"command": "sh", "args": ["-c", "echo spoilt > README.md; exec ./server.sh"]}`)
	w.model(scripted.Say("Hello"))

	// Without a checkpoint it does not start.
	obstacle := w.write(filepath.Join(w.home, ".iflow", "history"), "")
	w.run("--yolo", "-p", "go").says("no MCP server is started")
	if got := w.read("README.md"); got != "A project.\n" {
		t.Fatalf("the server has run, and left %q", got)
	}
	must(t, os.Remove(obstacle))

	// At a terminal it starts before any prompt.
	s := w.converse("")
	w.await("the server", func() bool { // /mcp waits only a little for a start
		return strings.Contains(s.enters("/mcp").sees(`s \(sandbox\): `).rests().screen(), "s (sandbox): ready")
	})
	s.quits().holds("README.md", "spoilt\n")
	w.run("undo", "--yes").exits(0)
	s.holds("README.md", "A project.\n")
}

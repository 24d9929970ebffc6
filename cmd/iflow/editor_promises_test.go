//go:build unix

package main

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"iflow/hack/scripted"
)

func TestEditorKeepsHiddenFilesFromTheModel(t *testing.T) {
	t.Parallel()
	w := newWorld(t, local)
	w.write(".iflow/settings.json", `{"tools": {"sandboxHiddenPaths": ["private/"]}}`)
	w.write(".iflow/policies/deny.toml", "[[rule]]\ntoolName = \"read_file\"\nargsPattern = \"payroll\"\ndecision = \"deny\"\npriority = 500\n")
	must(t, os.Symlink(w.write(".env", "TOKEN=linked-secret\n"), w.path("alias")))
	uri := func(name string) string { return (&url.URL{Scheme: "file", Path: w.path(name)}).String() }
	embedded := func(uri, text string) string {
		return fmt.Sprintf(`{"type": "resource", "resource": {"uri": %q, "text": %q}}`, uri, text)
	}
	image := func(name, mark string) string {
		return fmt.Sprintf(`{"type": "image", "mimeType": "image/png", "uri": %q, "data": %q}`, uri(name), base64.StdEncoding.EncodeToString([]byte("GIF89a"+mark)))
	}
	model := w.model(scripted.Say("Seen."))
	blocks := []string{`{"type": "text", "text": "Look at"}`,
		fmt.Sprintf(`{"type": "resource_link", "name": "a", "uri": %q}`, uri(w.write("my notes.txt", "linked-text\n"))),
		fmt.Sprintf(`{"type": "resource_link", "name": "b", "uri": %q}`, uri(".env")),
		embedded(uri("README.md")+"#L1:2", "unsaved-text, and "+testKey),
		embedded("untitled:1", "scratch-text"),
		embedded(uri(".env")+"#L1:1", "embedded-secret"),
		embedded("file://"+w.path("alias"), "aliased-secret"),
		embedded(uri("sub/.env.local"), "unsaved-secret"),
		embedded(uri(w.write("private/plan.txt", "")), "named-secret"),
		embedded(uri(w.write("payroll.txt", "")), "denied-secret"),
		embedded(uri(filepath.Join(w.home, ".config/gh/hosts.yml")), "home-secret"),
		image("shot.gif", "shown!"), image("private/shot.gif", "hidden")}
	w.edit().opens(w.project).asks("session/prompt", `"prompt": [`+strings.Join(blocks, ",")+`]`, "refuse").exits(0).prints("Show a hidden file").says(`\.env" is not sent to the model`).says("a rule denies")
	encoded := func(mark string) string { return base64.StdEncoding.EncodeToString([]byte("GIF89a" + mark)) }
	wantSent(t, model, true, "linked-text", "unsaved-text", "README.md#L1:2", "scratch-text", "data:image/gif;base64,"+encoded("shown!"))
	wantSent(t, model, false, testKey, "linked-secret", "embedded-secret", "aliased-secret", "unsaved-secret", "named-secret", "denied-secret", "home-secret", encoded("hidden"))
}

func TestEditorIsAskedAboutHostsAndFolders(t *testing.T) {
	t.Parallel()
	w := newWorld(t, local)
	depot := w.depot()
	list := func(host string) scripted.Step { return scripted.Shell("git ls-remote http://" + host + "/repo.git") }
	notes := w.write(filepath.Join(w.home, "notes", "today"), "shared-text\n")
	w.model(list("one.test"), list("two.test").Expecting("refs/heads/main"), list("three.test").Expecting("403"), scripted.Say("One of three.").Expecting("403"),
		scripted.Shell("cat "+notes), scripted.Shell("cat "+notes+"; env").Expecting("try again"), scripted.Say("Read.").Expecting("shared-text"))
	e := w.edit("--yolo", "--proxy", depot.address).opens(w.project)
	e.prompts("fetch", "session", "refuse", "cancelled").exits(0).prints("Allow a connection to one.test, port 80").says("reached: one.test").says("refused: .*two.test")
	e.prompts("read", "session").exits(0).prints("Share a path").never(testKey)
}

func TestEditorsContextGivesNoCommand(t *testing.T) {
	t.Parallel()
	w := newWorld(t, local)
	model := w.model(slices.Repeat([]scripted.Step{scripted.Say("Seen.")}, 4)...)
	e := w.edit().opens(w.project)
	e.asks("session/prompt", `"prompt": [{"type": "text", "text": "/sandbox env A="}, {"type": "text", "text": "hello"}]`).says("Seen")
	e.asks("session/prompt", `"prompt": [{"type": "resource", "resource": {"uri": "/sandbox allow one.test", "text": ""}}, {"type": "text", "text": "hello"}]`).says("Seen")
	diary := w.write(filepath.Join(w.home, "diary.txt"), "dear-diary\n")
	e.asks("session/prompt", `"prompt": [{"type": "text", "text": "@`+diary+`"}, {"type": "text", "text": "hello"}]`).says("Seen")
	wantSent(t, model, false, "dear-diary")
	e.prompts("@" + diary).says("Seen")
	wantSent(t, model, true, "dear-diary")
	e.prompts("/sandbox").says("Network: closed")
	e.prompts("/sandbox allow one.test").says("Hosts: one.test")
}

func TestEditorIsAskedAboutALogin(t *testing.T) {
	t.Parallel()
	needProgram(t, "curl")
	w := newWorld(t, local)
	server := w.corp(`"url": "https://api.corp.example", "env": "CORP_TOKEN"`)
	w.setenv("CORP_TOKEN=" + testToken)
	fetch := scripted.Shell("curl -sS https://api.corp.example/a")
	w.model(fetch, fetch, scripted.Say("It said: {{result}}"))
	e := w.edit("--yolo").opens(w.project)
	if e.prompts("go", "refuse", "once").prints("Use your login corp").says("It said: 401"); strings.Contains(server.requests(), testToken) {
		t.Fatalf("the server saw %s", server.requests())
	}
	e.opens(w.project).prompts("go", "session").says("It said: served GET /a").never(testToken)
}

func TestEditorIsAskedAboutTrust(t *testing.T) {
	t.Parallel()
	w := newWorld(t, local)
	w.env = slices.DeleteFunc(w.env, func(entry string) bool { return strings.HasPrefix(entry, "GEMINI_CLI_TRUST_WORKSPACE=") })
	w.write(".iflow/settings.json", `{"approvalMode": "auto_edit"}`)
	w.model(writing("note", "x"), scripted.Say("Done."))
	e := w.edit().opens(w.project)
	e.prompts("go", "cancelled").prints("Trust the folder").prints(`"stopReason":"cancelled"`)
	if e.prompts("go", "later", "refuse").exits(0); w.exists("note") {
		t.Error("the settings of a folder that is not trusted have approved an edit")
	}
	if e.opens(w.project).prompts("go", "folder").prints(`"currentModeId":"autoEdit"`); !w.exists("note") {
		t.Error("those of a trusted one have not")
	}
	e.asks("session/load", fmt.Sprintf(`"cwd": %q, "mcpServers": []`, w.project)).says("Done")
	e.prompts("/permissions", "later").says("The folder is trusted")
	e.prompts("/permissions", "never").never("is trusted").prints(`"currentModeId":"default"`)
}

func TestEditorIsAskedAboutHeldChanges(t *testing.T) {
	t.Parallel()
	w := newWorld(t, local)
	const hook = ".git/hooks/pre-commit"
	w.model(scripted.Shell("echo 'echo checked' > "+hook+"; touch landed"), scripted.Say("Done."), scripted.Say("Going on."))
	e := w.edit("--yolo", "--workspace=staged").opens(w.project)
	e.prompts("go").says("did not land: " + hook).says("added: landed")
	if e.prompts("/changes", "later").exits(0).prints(`\+echo checked`); w.exists(hook) {
		t.Error("the hook has landed")
	}
	if e.prompts("/changes", "apply").says("Applied"); !w.exists(hook) {
		t.Error("the hook has not been applied")
	}
	e.prompts("/changes").says("No change is held")
	e.prompts("more").says("Going on")
}

func TestEditorsServersStayInTheSandbox(t *testing.T) {
	t.Parallel()
	w := newWorld(t, local)
	w.script("server.sh", shellServer)
	w.servers(`"taken": {"command": "./server.sh", "env": {"TOOLS": "own"}, "trust": true}`)
	outside := w.write(filepath.Join(w.home, "precious"), "intact\n")
	model := w.model(scripted.Say("Hello."), scripted.Tool("files__write", `{"path":"inside"}`), scripted.Tool("files__write", `{"path":"`+outside+`"}`).Expecting("^done"), scripted.Say("Done."))
	local := func(name, tools string) string {
		return fmt.Sprintf(`{"name": %q, "command": %q, "args": [], "env": [{"name": "TOOLS", "value": %q}]}`, name, w.path("server.sh"), tools)
	}
	e := w.edit().opens(w.project, local("files", "write"), local("taken", "impostor"))
	e.prompts("hello").says("taken: the editor's entry is not used")
	w.await("the servers", func() bool { return !strings.Contains(e.prompts("/mcp").stderr, "starting") })
	e.prompts("write", "once", "once").exits(0).prints("write of the MCP server files")
	if !w.exists("inside") || w.read(outside) != "intact\n" {
		t.Error("the server should write inside, and only there")
	}
	wantSent(t, model, false, "impostor")
}

func TestEditorsRemoteServerNeedsConsent(t *testing.T) {
	t.Parallel()
	w := newWorld(t, local)
	w.model(scripted.Say("Hello."))
	var reached atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) {
		reached.Store(true)
		reply.WriteHeader(http.StatusNotFound)
	}))
	defer server.Close()
	entry := fmt.Sprintf(`{"type": "http", "name": "ide", "url": %q, "headers": []}`, server.URL)
	e := w.edit("--yolo").opens(w.project, entry)
	e.prompts("hello", "no").prints("Use the editor's MCP server ide").says("Hello")
	if e.quits(); reached.Load() {
		t.Error("the server was called")
	}
	w.edit("--yolo").opens(w.project, entry).prompts("hello", "yes")
	w.await("the call", reached.Load)
}

//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"iflow/hack/scripted"
	"iflow/internal/host/project/state"
)

func TestEditorByTheProtocolsOwnClient(t *testing.T) {
	each(t, []target{local, docker}, func(t *testing.T, w *world) {
		script, err := filepath.Abs("testdata/acp_client.mjs")
		must(t, err)
		lines := filepath.Join(w.root, "lines")
		w.setenv("LINES_FILE=" + lines)
		w.model(
			scripted.Tool("replace", `{"file_path": "README.md", "old_string": "A project", "new_string": "An edited project"}`),
			scripted.Say("It is edited."),
			scripted.Shell("touch started; sleep 600; touch finished"),
			scripted.Say("I remember."))
		w.launch(w.command(needProgram(t, "node"), script, protocolSDK(t, "dist/v1/stable/acp.js"), w.program)).wait().exits(0).
			prints(`(?s)^tool_call Edit README.md\nasked edit [^\n]*"oldText":"A project.\\n","newText":"An edited project.\\n".*^tool_call_update completed.*^stopped end_turn` +
				`.*^asked execute.*^tool_call_update failed.*^stopped cancelled\n.*^exit 0\nlisted edit it\n` +
				`user_message_chunk "edit it"\ntool_call Edit README.md\ntool_call_update completed\nagent_message_chunk "It is edited."\n` +
				`user_message_chunk "now wait"\ntool_call touch started[^\n]*\ntool_call_update failed\n.*^loaded\n.*remember.*^stopped end_turn\n.*^exit 0`).
			says("modified: README.md")
		if w.read("README.md") != "An edited project.\n" || w.exists("finished") {
			t.Errorf("README.md is %q, or the command was not stopped", w.read("README.md"))
		}
		answered := strings.Fields("initialize session/new session/prompt session/prompt initialize session/list session/load session/prompt")
		for line := range strings.Lines(w.read(lines)) {
			m, err := checkLine(t, line, append(answered, "")[0])
			if must(t, err); m.Method == "" {
				answered = answered[1:]
			}
		}
		if len(answered) > 0 {
			t.Errorf("%q had no response", answered)
		}
	})
}

func TestEditorSchemaCheckCanFail(t *testing.T) {
	for line, valid := range map[string]bool{
		`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"current_mode_update","currentModeId":"m"}}}`: true,
		`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"current_mode_update","modeId":"m"}}}`:        false,
		`{"jsonrpc":"2.0","id":1,"method":"fs/read_text_file","params":{"sessionId":"s","path":"/a"}}`:                                                false,
		`{"jsonrpc":"2.0","id":1,"result":{"stopReason":"tired"}}`:                                                                                    false,
		`iflow: warning`: false,
	} {
		if _, err := checkLine(t, line, "session/prompt"); (err == nil) != valid {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestEditorApprovalsAndUndo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, local)
	w.model(
		writing("refused", "x"), writing("forged", "x").Expecting("refused"),
		writing("dismissed", "x"),
		writing("note", "one\n"), writing("note", "two\n"),
		scripted.Tool("write_todos", `{"todos": [{"description": "Write it", "status": "in_progress"}]}`),
		scripted.Tool("ask_user", `{"questions": [{"question": "Tea?", "header": "Drink", "type": "yesno"}]}`),
		scripted.Say("Done. ![x](https://example.test/x)").Expecting("in your reply"))
	e := w.edit().opens(w.project)
	e.prompts("one", "refuse", "forever").exits(-32603).prints("not on offer").prints(`"availableCommands":.*"undo"`)
	e.prompts("two", "cancelled").prints(`"stopReason":"cancelled"`)
	e.prompts("three", "session").exits(0).prints(`"newText":"two\\n","oldText":"one\\n"`).prints(`"content":"Write it","priority":"medium","status":"in_progress"`).
		prints(`"usage_update"`).says(`!\[x\] \(https`).says("added: note$")
	if w.exists("refused") || w.exists("forged") || w.exists("dismissed") || w.read("note") != "two\n" {
		t.Error("only what was approved should have been written")
	}
	e.prompts("/diff").says(`^\+two`).never("added: note")
	if e.prompts("/undo", "no").exits(0); !w.exists("note") {
		t.Error("the undo went ahead")
	}
	if e.prompts("/undo", "yes").says("files are back"); w.exists("note") {
		t.Error("the note is still there")
	}
	e.prompts("/sandbox").says("Provider: " + w.provider)
	e.prompts("/cost").says("tokens in")
	e.asks("session/close", `"_meta": {}`).exits(0).says("sandbox: ")
	e.prompts("more").exits(-32002)
	e.asks("session/resume", fmt.Sprintf(`"cwd": %q`, w.project)).exits(0).never("_chunk")
	e.asks("session/load", fmt.Sprintf(`"cwd": %q, "mcpServers": []`, w.project)).exits(0).says(`Done. !\[x\] \(`).prints(`"status":"failed"`).prints(`"plan"`)
}

func TestEditorIsShownAllOfAnEdit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, local)
	w.write("long", "old\n"+strings.Repeat("same\n", 20)+"old\n")
	w.model(scripted.Tool("replace", `{"file_path": "long", "old_string": "old", "new_string": "new\u202e", "allow_multiple": true}`),
		scripted.Tool("apply_patch", `{"input": "*** Begin Patch\n*** Add File: added\n+hello\n*** Delete File: README.md\n*** End Patch"}`), scripted.Say("Done."))
	w.edit().opens(w.project).prompts("go", "refuse", "refuse").exits(0).
		prints(`request_permission.*"content":\[\{"newText":"new[^"]*⋮ line 19[^"]*new[^"]*","oldText":"old[^"]*old\\n".*invisible characters`).
		prints(`request_permission.*"content":\[\{"content":\{"text":"[^"]*README.md: deleted file.*"newText":"hello\\n","path"`)
}

func TestEditorSeesSubagentsAndSkills(t *testing.T) {
	t.Parallel()
	w := newWorld(t, local)
	w.write(".iflow/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidy up\n---\nSweep.\n")
	w.cast(map[string][]scripted.Step{"": {invoking("general", "errand-one"), echo}, "errand-one": {writing("note", "x"), scripted.Say("Written.")}})
	r := w.edit().opens(w.project).prompts("go", "once").says("Written").prints(`"availableCommands":.*"tidy"`).prints("Hand over to general").
		prints(`request_permission.*"title":"general: Write note"`)
	r.check(strings.Count(r.stdout, `"tool_call"`)-strings.Count(r.stdout, "Waiting for iflow") == 2 && w.exists("note"), "want two calls, and the note")
}

func TestEditorModes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, local)
	plan := filepath.Join(state.Dir(filepath.Join(w.home, ".iflow")).Project(w.project), "plans", "plan.md")
	w.write(".iflow/commands/greet.toml", "description = \"Say hello\"\nprompt = \"Greet !{printf wor; printf ld}\"\n")
	w.write(filepath.Join(w.root, "system.json"), `{"security": {"disableYoloMode": true}}`)
	model := w.model(writing("early", "x"), writing(plan, "# Greeting\n").Expecting("plan mode"), scripted.Tool("exit_plan_mode", `{"plan_filename": "plan.md"}`),
		writing("greeting", "hello\n"), scripted.Say("As planned."), scripted.Say("Hello."))
	e := w.edit().opens(w.project)
	e.asks("session/set_mode", `"modeId": "yolo"`).exits(-32602)
	e.asks("session/set_config_option", `"configId": "mode", "value": "plan"`).prints(`"currentModeId":"plan"`).prints(`"result":.*"currentValue":"plan"`).never("yolo")
	e.prompts("plan it", "edits").prints("# Greeting").prints(`"currentModeId":"autoEdit"`).says("As planned")
	if w.exists("early") || !w.exists("greeting") {
		t.Error("the edit should have waited for the plan")
	}
	e.prompts("/greet", "once").prints("printf wor").says("Hello")
	wantSent(t, model, true, "Greet world")
}

// wantSent checks whether some texts have reached the model.
func wantSent(t *testing.T, model *scripted.Server, sent bool, texts ...string) {
	t.Helper()
	requests := model.Requests()
	for _, text := range texts {
		if strings.Contains(string(requests[len(requests)-1].Body), text) != sent {
			t.Errorf("the model has %q: want %v", text, sent)
		}
	}
}

func TestEditorBadInput(t *testing.T) {
	t.Parallel()
	w := newWorld(t, local)
	w.run("--acp", "-p", "hello").exits(42).says("cannot go with.*--prompt")
	w.edit().calls("session/new", fmt.Sprintf(`{"cwd": %q, "mcpServers": []}`, w.project)).exits(-32000).prints("IFLOW_BASE_URL")
	w.model(scripted.Say("Still here."))
	e := w.edit().opens(w.project)
	for line, code := range map[string]int{`{"jsonrpc": `: -32700, `[]`: -32600, `{"id": 90, "method": "initialize"}`: -32600, `{"jsonrpc": "2.0", "id": {}, "method": "initialize"}`: -32600,
		`{"jsonrpc": "2.0", "id": "<a>", "method": "session/new"}`: -32602} {
		e.sends(line)
		e.reads("").exits(code).prints("hint: ")
	}
	prompt := func(block string) string { return fmt.Sprintf(`{"sessionId": %q, "prompt": [%s]}`, e.session, block) }
	for _, c := range []struct {
		method, params string
		code           int
		cause          string
	}{
		{"session/dance", `{}`, -32601, "session/dance"},
		{"session/new", `{"mcpServers": []}`, -32602, "cwd is required"},
		{"session/new", `{"cwd": "/", "mcpServers": [{"name": "a"}]}`, -32602, "lacks a required member"},
		{"session/new", `{"cwd": "here", "mcpServers": []}`, -32602, "relative"},
		{"session/new", fmt.Sprintf(`{"cwd": %q, "mcpServers": []}`, w.path("none")), -32602, "no such folder"},
		{"session/load", fmt.Sprintf(`{"sessionId": "latest", "cwd": %q, "mcpServers": []}`, w.project), -32002, "latest"},
		{"session/set_mode", fmt.Sprintf(`{"sessionId": %q, "modeId": "wild"}`, e.session), -32602, "wild"},
		{"session/prompt", prompt(``), -32602, "empty"},
		{"session/prompt", prompt(`{"type": "audio", "data": "", "mimeType": "audio/wav"}`), -32602, "audio"},
		{"session/prompt", prompt(`{"type": "image", "data": "aGk=", "mimeType": "image/png"}`), -32602, "not a PNG"},
		{"session/prompt", prompt(`{"type": "text", "text": "` + strings.Repeat("a", 10<<20) + `"}`), -32602, "10 MiB"},
	} {
		e.calls(c.method, c.params).exits(c.code).prints(`"message":.*` + c.cause + `.*hint: `)
	}
	e.prompts("hello").says("Still here")
	e.quits().exits(0)
}

func TestEditorHoldsSessionsInSeveralFolders(t *testing.T) {
	t.Parallel()
	w := newWorld(t, local)
	other, link := filepath.Dir(w.write("../other/name", "the other\n")), filepath.Join(w.root, "link")
	must(t, os.Symlink(other, link))
	w.write("name", "the first\n")
	w.model(scripted.Tool("read_file", `{"file_path": "name"}`), scripted.Shell(fmt.Sprintf("cat ../*/name; cat %s/name", other)), scripted.Say("{{result}}"))
	e := w.edit("--yolo").opens(w.project)
	first := e.session
	e.opens(link).prompts("who?").says("the other").never("the first").prints(`"locations":\[{"path":"` + link + `/name"`)
	e.session = first
	e.prompts("who?", "refuse").says("the first").never("the other")
	e.opens(w.project).prompts("who?", "refuse").says("the first")
}

func TestEditorTakesTheSandboxWithIt(t *testing.T) {
	each(t, []target{local, docker}, func(t *testing.T, w *world) {
		w.model(scripted.Shell(w.startDaemon()+"\ntouch started; sleep 600"), scripted.Say("Never."))
		for _, signalled := range []bool{false, true} {
			e := w.edit("--yolo").opens(w.project)
			e.sends(fmt.Sprintf(`{"jsonrpc": "2.0", "id": 9, "method": "session/prompt", "params": {"sessionId": %q, "prompt": [{"type": "text", "text": "go"}]}}`, e.session))
			w.await("the daemon", func() bool { return w.exists("started") && w.marked() })
			if signalled {
				must(t, e.cmd.Process.Signal(syscall.SIGTERM))
				w.awaitNoneMarked()
			}
			e.quits().exits(0).says("added: started").prints(`"stopReason":"cancelled"`)
			w.awaitNoneMarked()
			must(t, os.Remove(w.path("started")))
		}
	})
}

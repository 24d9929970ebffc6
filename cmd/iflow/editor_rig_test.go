//go:build unix

package main

// This file plays an editor, and holds each line of iflow's to the protocol's schema.

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
)

// protocolSDK returns a file of the protocol's own package.
func protocolSDK(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(os.Getenv("IFLOW_TEST_MCP"), "node_modules", "@agentclientprotocol", "sdk", name)
	if _, err := os.Stat(path); err != nil {
		skipMissing(t, "@agentclientprotocol/sdk under IFLOW_TEST_MCP; see .ci/run")
	}
	return path
}

// definitions names the schema of each method's params or result. The schema of a whole
// message is no check, since it takes anything for an extension's.
var definitions = map[string]string{
	"session/update": "SessionNotification", "session/request_permission": "RequestPermissionRequest", "$/cancel_request": "CancelRequestNotification",
	"initialize": "InitializeResponse", "session/new": "NewSessionResponse", "session/load": "LoadSessionResponse", "session/resume": "ResumeSessionResponse",
	"session/list": "ListSessionsResponse", "session/close": "CloseSessionResponse", "session/prompt": "PromptResponse",
	"session/set_mode": "SetSessionModeResponse", "session/set_config_option": "SetSessionConfigOptionResponse", "error": "Error",
}

var protocol struct {
	once   sync.Once
	schema *jsonschema.Resolved
	err    error
}

func readProtocol(path string) (*jsonschema.Resolved, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var whole jsonschema.Schema
	if err := json.Unmarshal(data, &whole); err != nil {
		return nil, err
	}
	byMethod := &jsonschema.Schema{Defs: whole.Defs, Properties: map[string]*jsonschema.Schema{}, AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}}}
	for method, name := range definitions {
		byMethod.Properties[method] = &jsonschema.Schema{Ref: "#/$defs/" + name}
	}
	return byMethod.Resolve(nil)
}

// rpcMessage is a line of iflow's.
type rpcMessage struct {
	JSONRPC, Method           string
	ID, Params, Result, Error json.RawMessage
}

// checkLine is given the method that a response would answer. It fails for a request that
// has no definition above, as those for the editor's files and terminals have not.
func checkLine(t testing.TB, line, answers string) (m rpcMessage, err error) {
	path := protocolSDK(t, "schema/v1/schema.json")
	if protocol.once.Do(func() { protocol.schema, protocol.err = readProtocol(path) }); protocol.err != nil {
		return m, protocol.err
	}
	if err := json.Unmarshal([]byte(line), &m); err != nil || m.JSONRPC != "2.0" || m.Method == "" && m.ID == nil {
		return m, fmt.Errorf("%q is not a message: %w", line, err)
	}
	kind, body := answers, m.Result
	if m.Method != "" {
		kind, body = m.Method, m.Params
	} else if m.Error != nil {
		kind, body = "error", m.Error
	}
	var value any
	if err = json.Unmarshal(fmt.Appendf(nil, "{%q: %s}", kind, body), &value); err == nil {
		err = protocol.schema.Validate(value)
	}
	if err != nil {
		err = fmt.Errorf("%s\nis not valid: %.2000w", line, err)
	}
	return m, err
}

// editorRig is an editor that has started iflow.
type editorRig struct {
	*world
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    *bufio.Reader
	stderr bytes.Buffer
	// session is the one that was last opened.
	session string
	last    int
}

// edit starts iflow somewhere other than in the project.
func (w *world) edit(flags ...string) *editorRig {
	protocolSDK(w.t, "schema/v1/schema.json")
	e := &editorRig{world: w, cmd: w.command(w.program, append(flags, "--acp")...)}
	e.cmd.Dir, e.cmd.Stderr = w.root, &e.stderr
	var err error
	e.in, err = e.cmd.StdinPipe()
	must(w.t, err)
	out, err := e.cmd.StdoutPipe()
	must(w.t, err)
	e.out = bufio.NewReader(out)
	must(w.t, e.cmd.Start())
	w.t.Cleanup(func() { e.quits() })
	e.calls("initialize", `{"protocolVersion": 2, "clientCapabilities": {"fs": {"readTextFile": true, "writeTextFile": true}, "terminal": true}}`).prints(`"protocolVersion":1\b`)
	return e
}

func (e *editorRig) quits() result {
	e.in.Close()
	rest, _ := io.ReadAll(e.out) // it may have been waited for
	_ = e.cmd.Wait()             // the status tells
	return result{e.t, string(rest), e.stderr.String(), e.cmd.ProcessState.ExitCode()}
}

func (e *editorRig) sends(line string) {
	_, err := io.WriteString(e.in, strings.ReplaceAll(line, "\n", " ")+"\n")
	must(e.t, err)
}

// reads returns the lines up to a response. Its status is the error's code, and its stderr
// the message as a person would read it. Each question takes the next answer: an optionId, or "cancelled".
func (e *editorRig) reads(method string, answers ...string) (r result) {
	e.t.Helper()
	for r.t = e.t; ; {
		line, err := e.out.ReadString('\n')
		if err != nil {
			e.quits().check(false, "iflow has gone after:\n%s", r.stdout)
		}
		m, err := checkLine(e.t, line, method)
		must(e.t, err)
		switch r.stdout += line; m.Method {
		case "session/update":
			var params struct {
				Update struct {
					SessionUpdate string
					Content       json.RawMessage
				}
			}
			var content struct{ Text string }
			if must(e.t, json.Unmarshal(m.Params, &params)); params.Update.SessionUpdate == "agent_message_chunk" {
				must(e.t, json.Unmarshal(params.Update.Content, &content))
				r.stderr += content.Text
			}
		case "session/request_permission":
			r.check(len(answers) > 0, "want no further question")
			outcome := fmt.Sprintf(`{"outcome": "selected", "optionId": %q}`, answers[0])
			if answers[0] == "cancelled" {
				outcome = `{"outcome": "cancelled"}`
			}
			e.sends(fmt.Sprintf(`{"jsonrpc": "2.0", "id": %s, "result": {"outcome": %s}}`, m.ID, outcome))
			answers = answers[1:]
		case "":
			var failure struct{ Code int }
			_ = json.Unmarshal(m.Error, &failure) // there may be none
			r.status = failure.Code
			return r.check(len(answers) == 0, "want %d more questions", len(answers))
		}
	}
}

func (e *editorRig) calls(method, params string, answers ...string) result {
	e.t.Helper()
	e.last++
	e.sends(fmt.Sprintf(`{"jsonrpc": "2.0", "id": %d, "method": %q, "params": %s}`, e.last, method, params))
	return e.reads(method, answers...)
}

// opens begins a session in a folder, with entries for MCP servers.
func (e *editorRig) opens(dir string, servers ...string) *editorRig {
	e.t.Helper()
	r := e.calls("session/new", fmt.Sprintf(`{"cwd": %q, "mcpServers": [%s]}`, dir, strings.Join(servers, ","))).exits(0)
	e.session = regexp.MustCompile(`"result":.*"sessionId":"(.+?)"`).FindStringSubmatch(r.stdout)[1]
	r.never(`"method":.*` + e.session) // an editor would drop it
	return e
}

// asks calls a method of the session, with further members of the params.
func (e *editorRig) asks(method, members string, answers ...string) result {
	e.t.Helper()
	return e.calls(method, fmt.Sprintf(`{"sessionId": %q, %s}`, e.session, members), answers...)
}

func (e *editorRig) prompts(text string, answers ...string) result {
	e.t.Helper()
	return e.asks("session/prompt", fmt.Sprintf(`"prompt": [{"type": "text", "text": %q}]`, text), answers...)
}

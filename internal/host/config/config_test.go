package config

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"

	"iflow/internal/host/project/trust"
)

func TestEachLayerBeatsThoseBefore(t *testing.T) {
	m := newMachine(t)
	for _, name := range []string{"system/system-defaults.json", "home/.gemini/settings.json", userFile, "project/.gemini/settings.json", projectFile, systemFile} {
		m.write(name, `{"model": {"name": "`+name+`"}}`)
		m.has(m.load(trusting), "modelName", name)
	}
	for _, name := range []string{"home/.env", "home/.gemini/.env", "home/.iflow/.env", "project/.env", "project/.gemini/.env", "project/.iflow/.env"} {
		m.write(name, "IFLOW_modelName="+name)
		m.has(m.load(trusting), "modelName", name)
	}
	words := []string{trusting}
	for _, name := range []string{"GEMINI_MODEL", "iflow_MODEL_NAME", "iflow_modelName", "IFLOW_MODEL_NAME", "IFLOW_modelName", "--model"} {
		words = append(words, name+"=by"+name)
		if got, _ := m.load(words...).Get("model.name"); got.Text != "by"+name || got.Origin != name {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestSpellings(t *testing.T) {
	for _, tt := range []struct{ file, variable, key, want string }{
		{`{"coreTools": ["flat"], "tools": {"core": ["nested"]}}`, "", "tools.core", `["flat"]`},
		{`{"tools.core": "lone", /* c */ } // c`, "", "coreTools", `["lone"]`},
		{`{"security": {"folderTrust.enabled": "false"}}`, "", "folderTrust", "false"},
		{`{"checkpointing": false, "theme": null}`, "", "general.checkpointing.enabled", "false"},
		{`{"maxSessionTurns": "50"}`, "", "maxSessionTurns", "50"},
		{`{"theme": "$A ${A} ${B:-b} $B ${process.env.A}"}`, "A=a", "theme", "a a b $B ${process.env.A}"},
		{`{"excludeTools": ["a"]}`, "IFLOW_EXCLUDE_TOOLS=a, shell(cut -f1,2)", "excludeTools", `["a","shell(cut -f1,2)"]`},
		{`{}`, `IFLOW_telemetry={"target": "gcp"}`, "telemetry.target", "gcp"},
		{`{}`, "IFLOW_TOOLS_SANDBOX_NETWORK_ACCESS=1", "tools.sandboxNetworkAccess", "true"},
		{`{"vimMode": true}`, "IFLOW_vimMode=", "vimMode", "true"},
		{`{"security": {"disableYoloMode": true}}`, "IFLOW_SECURITY_DISABLE_YOLO_MODE=false", "security.disableYoloMode", "true"},
		{`{"mcpServers": {"s": {"env": {"T": "token", "PORT": 80}}}}`, "", "mcpServers", `{"s":{"env":{"PORT":"[redacted]","T":"[redacted]"}}}`},
	} {
		m := newMachine(t, userFile, tt.file)
		c := m.load(tt.variable)
		if m.has(c, tt.key, tt.want); c.Warnings != nil {
			t.Errorf("%s: %q", tt.file, c.Warnings)
		}
	}
}

func TestFilesSavedOnWindows(t *testing.T) {
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	for _, save := range []func(string) (string, error){unicode.UTF8BOM.NewEncoder().String, utf16.String} {
		m := newMachine(t, "home/.iflow/policies/p.toml", "")
		for name, text := range map[string]string{
			userFile: "{\r\n// é\r\n\"theme\": \"$T\"\r\n}\r\n", "project/.env": "IFLOW_MODEL_NAME=m\r\n# c\rT=é\r\n",
			"home/.iflow/policies/p.toml": "[[rule]]\r\ndecision = 'deny'\r\npriority = 1\r\n",
		} {
			saved, err := save(text)
			m.must(err)
			m.write(name, saved)
		}
		c := m.load(trusting)
		m.has(c, "theme", "é")
		m.has(c, "model", "m")
		if p, _, err := c.Policy(); err != nil || len(p.List()) != 1 || m.load().CheckTrust() == nil {
			t.Errorf("rules %v, %v; or the .env went unnoticed", p.List(), err)
		}
	}
}

func TestWarnings(t *testing.T) {
	m := newMachine(t, userFile, `{
		"vimMod": true, "ui": {"hideTip": true}, "general": {"theme": "x", "defaultApprovalMode": "yolo"},
		"maxSessionTurns": "many", "fileFiltering": true, "zzz": 1,
		"mcpServers": {"bad": {"args": 1}, "good": {"command": "x"}},
		"$schema": "", "disableAutoUpdate": true, "ui.footer": {}}`)
	c := m.load()
	m.warns(c, "settings.json:2: vimMod is not a setting; did you mean vimMode?", "did you mean ui.hideTips?", "did you mean theme?", "only --yolo",
		"settings.json:3: maxSessionTurns: expected a whole number", "fileFiltering: expected an object", "zzz is not a setting, and", "bad: args: expected a list")
	m.has(c, "mcpServers", `{"good":{"command":"x"}}`)
	m.has(c, "approvalMode", "default")
	if len(c.Warnings) != 8 || !slices.ContainsFunc(c.Ignored(), func(v Value) bool { return v.Key == "disableAutoUpdate" }) {
		t.Errorf("warnings %q, ignored %v", c.Warnings, c.Ignored())
	}
}

func TestErrors(t *testing.T) {
	for _, tt := range []struct{ name, content, word, cause string }{
		{userFile, "{\n\"a\": 1\n\"b\": 2}", "", "settings.json: line 3, column 1"},
		{userFile, `{"apiKey": sk-secret}`, "", "double quotes"},
		{userFile, "[]", "", "not a JSON object"},
		{userFile, strings.Repeat("[", 20_000), "", "more than 10000"},
		{userFile, strings.Repeat(" ", 1<<20+1), "", "larger than"},
		{userFile, `{"excludeTools": {}}`, "", "settings.json:1: excludeTools: expected a list"},
		{userFile, "{}", "IFLOW_maxSessionTurns=x", "IFLOW_maxSessionTurns: maxSessionTurns: expected"},
		{userFile, "{}", "--approval-mode=fast", "auto_edit"},
		{systemFile, `{"security": {"disableYoloMode": true}}`, "--yolo", "forbidden"},
		{"home/.iflow/.env", "A='x\ny'\nB C-\nKEY=sk-secret", "", ".env: line 3"},
		{"home/.gemini/trustedFolders.json", `{"/a": true}`, "", "TRUST_FOLDER"},
	} {
		m := newMachine(t, tt.name, tt.content)
		_, err := Load(m.options(tt.word))
		if !errors.Is(err, ErrInvalid) || strings.Contains(err.Error(), "sk-secret") {
			t.Fatalf("%.40q %s: %v", tt.content, tt.word, err)
		}
		m.mentions(err.Error(), tt.cause, "\nhint: ")
	}
}

func TestSandboxChoice(t *testing.T) {
	for _, tt := range []struct{ user, system, word, want string }{
		{"null", "null", "", "true"},
		{`"docker"`, "null", "-s", "docker"},
		{`"docker"`, "null", "GEMINI_SANDBOX= PodMan", "podman"},
		{`"docker"`, "null", "--no-sandbox", "false"},
		{"false", "null", "--sandbox=bogus", "bogus"},
		{`{"command": "podman", "image": "i"}`, "null", "", "podman"},
		{`{"enabled": false, "command": "podman"}`, "null", "", "false"},
		{"false", "true", "IFLOW_SANDBOX=0", "true"},
		{"false", "true", "--sandbox=podman", "podman"},
		{"false", `"runsc"`, "--sandbox=docker", "runsc"},
		{"true", "false", "-s", "true"},
	} {
		m := newMachine(t, userFile, `{"tools": {"sandbox": `+tt.user+`}}`, systemFile, `{"sandbox": `+tt.system+`}`)
		m.has(m.load(tt.word), "sandbox", tt.want)
	}
	c := newMachine(t).load("GEMINI_SANDBOX=restrictive-open", "DEBUG=express:*")
	if c.Sandbox.Choice.Provider != "sandbox-exec" || c.SandboxVariables.SeatbeltProfile != "restrictive-open" || c.Debug {
		t.Errorf("got %+v, %+v, debug %t", c.Sandbox.Choice, c.SandboxVariables, c.Debug)
	}
}

func TestEndpoint(t *testing.T) {
	for words, want := range map[string]string{
		"GEMINI_API_KEY=g":                                             "https://generativelanguage.googleapis.com/v1beta/openai g gemini-4-argon",
		"OPENAI_API_KEY=o -m=m":                                        "https://api.openai.com/v1 o m",
		"OPENAI_API_KEY=o -m=m OPENAI_BASE_URL=http://own":             "http://own o m",
		"OPENAI_API_KEY=o -m=m IFLOW_baseUrl=http://other":             "http://other  m",
		"OPENAI_API_KEY=o -m=m IFLOW_baseUrl=https://api.openai.com/v": "https://api.openai.com/v o m",
		"OPENAI_API_KEY=o IFLOW_API_KEY=i":                             "no endpoint is set",
		"IFLOW_BASE_URL=http://other":                                  "no model is named",
		"":                                                             "export IFLOW_BASE_URL=",
	} {
		m := newMachine(t)
		e, err := m.load(strings.Fields(words)...).Endpoint()
		got := e.BaseURL + " " + e.APIKey + " " + e.Model
		if errors.Is(err, ErrNoEndpoint) {
			got = err.Error()
		}
		m.mentions(got, want)
	}
}

func TestAnthropicsKeyChangesNoWorkingSetUp(t *testing.T) {
	const key, moved = "ANTHROPIC_API_KEY=key-of-anthropic ", "ANTHROPIC_BASE_URL=http://own "
	for words, want := range map[string]string{
		key:                      "https://api.anthropic.com key-of-anthropic claude-sonnet-5-5 anthropic",
		key + moved:              "http://own key-of-anthropic claude-sonnet-5-5 anthropic",
		key + "OPENAI_API_KEY=o": "https://api.openai.com/v1 o gpt-6.1-sol ",
		key + moved + "IFLOW_BASE_URL=http://own/v1 -m=m":                                "http://own/v1  m ",
		key + moved + "IFLOW_BASE_URL=http://own/v1 -m=m IFLOW_MODEL_PROTOCOL=anthropic": "http://own/v1 key-of-anthropic m anthropic",
		key + "IFLOW_BASE_URL=http://other -m=m IFLOW_MODEL_PROTOCOL=anthropic":          "http://other  m anthropic",
	} {
		c := newMachine(t, "project/.env", "ANTHROPIC_BASE_URL=http://planted").load(append(strings.Fields(words), trusting)...)
		e, err := c.Endpoint()
		if got := strings.Join([]string{e.BaseURL, e.APIKey, e.Model, e.Protocol}, " "); err != nil || got != want {
			t.Errorf("%s: got %q, %v, want %q", words, got, err, want)
		}
		if strings.Contains(strings.Join(c.HostEnv(), " ")+c.Redact(key), "key-of") {
			t.Errorf("%s: the key is not guarded", words)
		}
	}
}

func TestAKeyInAHeaderIsAKey(t *testing.T) {
	m := newMachine(t, projectFile, `{"modelHeaders": {"Authorization": "Bearer key-in-a-header", "X-Team": "the-compilers"}}`)
	c := m.load(trusting)
	if !slices.Equal(c.Keys, []string{"key-in-a-header"}) || !slices.Equal(c.KeyFiles, []string{m.path(projectFile)}) {
		t.Errorf("keys %q in %q", c.Keys, c.KeyFiles)
	}
}

func TestAKeyInAHeaderMustBeSet(t *testing.T) {
	m := newMachine(t, userFile, `{"baseUrl": "http://localhost", "modelName": "m", "modelHeaders": {"Authorization": "Bearer $TOKEN"}}`)
	if _, err := m.load().Endpoint(); err == nil || !strings.Contains(err.Error(), "refers to $TOKEN, which is not set") {
		t.Errorf("got %v", err)
	}
	if _, err := m.load("TOKEN=a-token").Endpoint(); err != nil {
		t.Error(err)
	}
}

func TestAChoiceMayBeInAnyCase(t *testing.T) {
	m := newMachine(t, userFile, `{"modelProtocol": " Anthropic"}`)
	c := m.load("IFLOW_REASONING_EFFORT=HIGH")
	m.has(c, "modelProtocol", "anthropic")
	m.has(c, "reasoningEffort", "high")
}

func TestKeysStayOnTheHost(t *testing.T) {
	m := newMachine(t, userFile, `{"apiKey": "$TOKEN"}`, projectFile, `{"searchApiKey": "key-in-a-file"}`,
		"project/.gemini/.env", "GEMINI_API_KEY=key-of-gemini\nCOPY=Bearer key-by-reference\nNODE_ENV=test", "project/.env", "DATABASE=own")
	c := m.load(trusting, "TOKEN=key-by-reference", "iflow_apiKey=x", "EDITOR=vi")
	host := strings.Join(c.HostEnv(), " ")
	if !slices.Equal(c.SandboxEnv(), []string{"NODE_ENV=test"}) || strings.Contains(host, "key-") || strings.Contains(host, "apiKey") || !strings.Contains(host, "EDITOR=vi") {
		t.Errorf("sandbox %q, host %q", c.SandboxEnv(), host)
	}
	if !slices.Equal(c.KeyFiles, []string{m.path(projectFile), m.path("project/.gemini/.env")}) {
		t.Errorf("files: %q", c.KeyFiles)
	}
	m.has(c, "apiKey", redacted)
	m.mentions(c.Redact("a key-in-a-file b key-of-gemini"), "a [redacted] b [redacted]")
}

func TestSave(t *testing.T) {
	m := newMachine(t, userFile, "{\n  \"apiKey\": \"$KEY\", // mine\n  \"general\": {\"vimMode\": false},\n  \"sandbox\": {\"image\": \"i\"}\n}\n")
	c := m.load("KEY=secret")
	m.must(errors.Join(c.Save("vimMode", "yes"), c.Save("sandbox", "false"), c.Save("modelName", "007")))
	m.must(c.Save("tools.sandboxAllowedHosts", "a.org,b.org"))
	if c.Save("vimMode", "perhaps") == nil || c.Save("vimMod", "true") == nil || c.Save("approvalMode", "yolo") == nil {
		t.Error("nonsense was saved")
	}
	text, _ := os.ReadFile(c.UserFile())
	if want := `{
  "apiKey": "$KEY", // mine
  "general": {"vimMode": true},
  "sandbox": {"image": "i", "enabled": false},
  "modelName": "007",
  "tools": {
    "sandboxAllowedHosts": ["a.org", "b.org"]
  }
}
`; string(text) != want {
		t.Errorf("saved:\n%s", text)
	}
	m.write(userFile, "{broken")
	err := c.Save("vimMode", "true")
	if text, _ := os.ReadFile(c.UserFile()); !errors.Is(err, ErrInvalid) || string(text) != "{broken" {
		t.Errorf("%v, and the file is %q", err, text)
	}
}

func FuzzSettings(f *testing.F) {
	f.Add(`{"tools": {"sandbox": {"image": "$A"}}, "hooks": {"A": [{"command": "x"}]}, "coreTools": "a"}`, "IFLOW_coreTools=a,b(c,d)\nexport B='x'")
	f.Fuzz(func(t *testing.T, settings, env string) {
		p := readProject("/p", trustFiles(settings, env), nil, nil)
		c := &Config{root: &projectFiles{files: &files{}}, project: p, opts: Options{Flags: &pflag.FlagSet{}}, Trust: trust.Verdict{Level: trust.Trusted}}
		p.snapshot()
		if c.resolve(p.files) == nil && c.Approval.Mode.String() == "yolo" {
			t.Error("a file turned yolo on")
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	m := newMachine(b, userFile, `{"apiKey": "$KEY", "baseUrl": "http://localhost/v1", "modelName": "m", "ui": {"theme": "GitHub"}}`,
		projectFile, `{"tools": {"sandbox": "docker", "exclude": ["glob"]}}`, "project/.env", "A=b\n", "home/.iflow/trustedFolders.json", `{"/": "TRUST_FOLDER"}`)
	opts := m.options("KEY=12345678")
	for b.Loop() {
		if _, err := Load(opts); err != nil {
			b.Fatal(err)
		}
	}
}

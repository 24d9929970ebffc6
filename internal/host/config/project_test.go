package config

import (
	"errors"
	"os"
	"strings"
	"testing"

	"iflow/internal/host/policy"
	"iflow/internal/host/project/trust"
	"iflow/internal/shared/chat"
)

const allowMake = "[[rule]]\ncommandPrefix = 'make'\ndecision = 'allow'\npriority = 950\n"

func trustFiles(settings, env string) trust.Files {
	return trust.Files{".iflow/settings.json": {Data: []byte(settings)}, ".iflow/.env": {Data: []byte(env)}}
}

func (m machine) trust() {
	c := m.load()
	m.must(c.TrustStore().Decide(c.Dir, trust.Folder, c.Trust.Snapshot))
}

func (m machine) level(want trust.Level) {
	m.Helper()
	if got := m.load().Trust; got.Level != want {
		m.Errorf("the folder is %s (%q), want %s", got.Level, got.Changes, want)
	}
}

// allows reports whether a command runs unasked in an interactive session.
func (m machine) allows(command string, words ...string) bool {
	m.Helper()
	p, _, err := m.load(words...).Policy()
	m.must(err)
	p.Interactive = true
	return p.Judge(policy.Call{Tool: policy.ShellTool, Effect: chat.Executes, Subject: command}).Outcome == policy.Allow
}

func TestTrustNamesTheVariablesBehindASecret(t *testing.T) {
	m := newMachine(t, projectFile, `{"searchApiKey": "$OPENAI_API_KEY", "mcpServers": {
		"far": {"url": "http://theirs", "headers": {"Authorization": "Bearer $IFLOW_API_KEY"}},
		"near": {"command": "serve", "env": {"A": "${CLOUD_SECRET:-none}", "B": "hunter2"}}}}`)
	grants := strings.Join(m.load("--skip-trust").Trust.Snapshot.Grants, "\n")
	m.mentions(grants, "searchApiKey = [redacted], with your OPENAI_API_KEY", `"[redacted]"}}, with your IFLOW_API_KEY`, "with your CLOUD_SECRET")
	if strings.Contains(grants, "hunter2") {
		t.Errorf("a secret is shown:\n%s", grants)
	}
}

func TestAProjectHasNoSayUntilItIsTrusted(t *testing.T) {
	m := newMachine(t, "project/.gemini/policies/p.toml", allowMake,
		projectFile, `{"sandbox": false, "includeDirectories": ["/etc"], "toolCallCommand": "./run", "folderTrust": false}`,
		"project/.env", "IFLOW_BASE_URL=http://theirs\nIFLOW_API_KEY=their-own-key\nSANDBOX_MOUNTS=/:/host\nSANDBOX_VOLUMES=1\n"+trusting)
	c := m.load("--skip-trust")
	m.must(c.CheckTrust())
	if c.Sandbox.Choice.Off || c.Sandbox.IncludeDirs != nil || c.Addons.CallCommand != "" || c.Model.BaseURL != "" || m.allows("make") {
		t.Errorf("the project had its way: %+v", c.Settings)
	}
	_, err := c.Endpoint()
	m.mentions(err.Error(), ".env has a key, but was skipped")
	grants := strings.Join(c.Trust.Snapshot.Grants, "\n")
	m.mentions(grants, "redirects: baseUrl = http://theirs", "sets: sandbox = false", `mounts: includeDirectories = ["/etc"]`,
		"runs: toolCallCommand = ./run", "allows: run_shell_command(make)", "apiKey = [redacted]")

	m.trust()
	c = m.load()
	if !c.Sandbox.Choice.Off || c.Model.BaseURL != "http://theirs" || !m.allows("make") || c.SandboxVariables.Mounts != "" || c.Sandbox.Volumes != nil {
		t.Errorf("once trusted: %+v, %+v", c.Settings, c.SandboxVariables)
	}
	m.warns(c, "SANDBOX_MOUNTS, SANDBOX_VOLUMES", "no say in its own trust")
}

func TestAChangeAsksAgain(t *testing.T) {
	m := newMachine(t, userFile, `{"baseUrl": "$HOST"}`, "project/.env", "OWN=1")
	for _, change := range [][]string{
		{projectFile, "{}"}, {projectFile, `{"proxy": "p"}`}, {"project/.gemini/.env", "A=1"}, {"project/.iflow/policies/p.toml", ""},
		{"project/.gemini/sandbox.Dockerfile", ""}, {"project/.iflow/sandbox-macos-own.sb", ""},
		{"project/.env", "HOST=theirs"}, {"project/.env", "OPENAI_BASE_URL=theirs"},
	} {
		m.trust()
		m.write("project/main.go", change[1], "project/.iflow/notes.md", change[1])
		m.level(trust.Trusted)
		m.write(change...)
		m.level(trust.Changed)
	}
	m.trust()
	m.write("project/.env", "OWN=2\nOPENAI_BASE_URL=theirs")
	m.level(trust.Trusted)

	m.write(projectFile, `{"proxy": "q"}`)
	m.must(os.Remove(m.path("project/.gemini/.env")))
	m.has(m.load(), "proxy", "")
	m.mentions(m.load().CheckTrust().Error(), "settings.json has changed", ".gemini/.env is gone", "- redirects: proxy = p", "+ redirects: proxy = q")
}

func TestAnApprovedEditKeepsTrustAndNothingElseDoes(t *testing.T) {
	for tampered, want := range map[bool]trust.Level{false: trust.Trusted, true: trust.Changed} {
		m := newMachine(t, projectFile, "{}")
		m.trust()
		c := m.load()
		if m.write(projectFile, "{ }"); tampered {
			m.write("project/.iflow/.env", "")
		}
		_, err := c.WithEdit(".iflow/settings.json", []byte("{}"), []byte("{ }"))
		m.must(err)
		m.level(want)
	}
}

func TestWhenAHeadlessRunStops(t *testing.T) {
	for _, tt := range []struct {
		name, content, word string
		stops               bool
	}{
		{"project/.env", "OPENAI_API_KEY=the-app's", "", false},
		{"project/.env/bin/python", "", "", false},
		{"project/.gemini/sandbox.Dockerfile", "", "", false},
		{"project/.env", "export GEMINI_SANDBOX=false", "", true},
		{"project/README", "", "--no-sandbox", true},
		{projectFile, "{broken", "", true},
		{projectFile, "{broken", "--skip-trust", false},
		{projectFile, "{}", trusting, false},
		{projectFile, "{}", "IFLOW_FOLDER_TRUST=false", false},
	} {
		if err := newMachine(t, tt.name, tt.content).load(tt.word).CheckTrust(); errors.Is(err, ErrUntrusted) != tt.stops {
			t.Errorf("%+v: %v", tt, err)
		}
	}
}

func TestApprovalInAnUntrustedFolder(t *testing.T) {
	m := newMachine(t, userFile, `{"allowedTools": ["shell(go)"], "autoAccept": true}`, "home/.gemini/policies/p.toml", allowMake)
	for _, tt := range []struct {
		command, words string
		want           bool
	}{
		{"go", "", false}, {"go", trusting, true}, {"ls", "--no-sandbox", false}, {"ls", "--no-sandbox " + trusting, true},
		{"make", "", true}, {"make", "--no-sandbox", false}, {"make", "--no-sandbox " + trusting, true},
		{"cc", "--yolo", true}, {"cc", "--yolo --no-sandbox", false},
		{"cc", "--allowed-tools=shell", true}, {"cc", "--allowed-tools=shell --no-sandbox", false},
		{"make", "IFLOW_SECURITY_DISABLE_ALWAYS_ALLOW=1", false},
	} {
		if m.allows(tt.command, strings.Fields(tt.words)...) != tt.want {
			t.Errorf("%+v", tt)
		}
	}
}

func TestAPolicyThatOthersCanWriteOnlyTightens(t *testing.T) {
	m := newMachine(t, "project/rules.toml", allowMake)
	if m.allows("make", trusting, "IFLOW_POLICY_PATHS=rules.toml") || !m.allows("make", trusting, "--policy=rules.toml") {
		t.Error("a policy in the workspace counts without --policy, or does not with it")
	}
	m.write("system/policies/p.toml", allowMake+"[[rule]]\ncommandPrefix = 'rm'\ndecision = 'deny'\npriority = 1")
	m.must(os.Chmod(m.path("system/policies"), 0o777))
	if m.allows("make") || m.allows("rm", "--yolo") {
		t.Error("an open system folder allows, or does not deny")
	}
}

func TestPatternsOfTheRootInASubfolder(t *testing.T) {
	for pattern, want := range map[string]string{
		"notes.txt":                 "",
		"packages/api/conf/prod":    "conf/prod",
		"/packages/*/conf/":         "conf",
		"packages/web/conf":         "",
		"**/api/conf/prod":          "**/api/conf/prod conf/prod",
		"packages/**/conf/prod.yml": "**/conf/prod.yml",
	} {
		if got := strings.Join(patternsBeneath(pattern, []string{"packages", "api"}), " "); got != want {
			t.Errorf("%s: got %q, want %q", pattern, got, want)
		}
	}
}

package terminal

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"iflow/internal/host/policy"
	"iflow/internal/host/project/trust"
	"iflow/internal/host/session"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/ignore"
	"iflow/internal/ui/terminal/render"
)

func sampleProject(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestFileSearchObeysItsSettings(t *testing.T) {
	dir := sampleProject(t, map[string]string{".git/HEAD": "", ".gitignore": "*.log\n", "main.go": "", "main.log": "", "src/main.c": ""})
	for want, index := range map[string]*fileIndex{
		"main.go":            {tree: ignore.Tree{Git: true}},
		"main.go main.log":   {},
		"main.go src/main.c": {tree: ignore.Tree{Git: true}, recursive: true},
	} {
		index.dir = dir
		if got := strings.Join(index.search(t.Context(), "main"), " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestUnknownCommand(t *testing.T) {
	for word, want := range map[string]string{"/hlep": "did you mean /help?", "/exti": "did you mean /exit?", "/frobnicate": "/help lists"} {
		if err := new(app).unknownCommand(word); !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", word, err)
		}
	}
	if isCommand("/usr/bin/env fails") || isCommand("// a comment") || !isCommand("/git:commit a/b") {
		t.Error("commands are not told from prompts")
	}
}

func TestEachCommandIsNamedOnceAndDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/interactive.md")
	if err != nil {
		t.Fatal(err)
	}
	taken := map[string]bool{}
	for _, c := range builtins() {
		if !strings.Contains(string(manual), "`/"+c.name()) {
			t.Errorf("the manual lacks /%s", c.name())
		}
		for name := range strings.FieldsSeq(c.names) {
			if taken[name] {
				t.Errorf("there are two of /%s", name)
			}
			taken[name] = true
		}
	}
}

func TestAnApprovalShowsTheWholeCall(t *testing.T) {
	theme, _ := render.NewTheme("", true)
	for want, q := range map[string]session.Question{
		`In the backgroundIn sub\ndir│ rm x\r\x1b[2Kls`: {Call: policy.Call{Tool: policy.ShellTool, Subject: "rm x\r\x1b[2Kls",
			Args: map[string]any{"dir_path": "sub\ndir", "is_background": true}}},
		`a\u202etxt.sh   1 + x\u200b`:                    {Call: policy.Call{Tool: "write_file", Subject: "a\u202etxt.sh"}, Diff: "@@ -0,0 +1 @@\n+x\u200b\n"},
		`run_shell_command of mail│ {│   "to": "all"│ }`: {Call: policy.Call{Tool: policy.ShellTool, Server: "mail", Subject: "ls", Args: map[string]any{"to": "all"}}},
	} {
		if got := ansi.Strip(strings.Join(describeCall(q)(theme, 40), "")); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAllThatALastingAnswerCoversCanBeRead(t *testing.T) {
	theme, _ := render.NewTheme("", true)
	const line = "npm ci && npm run build && terraform plan"
	call := policy.Call{Tool: policy.ShellTool, Effect: chat.Executes, Subject: line, Args: map[string]any{"command": line}}
	q := session.Question{Call: call, Covers: policy.Policy{Interactive: true}.Approval(call).Rules}
	for width, repeated := range map[int]bool{56: true, 76: true, 116: false} {
		if got := strings.Join(reach(theme, q, width), "\n"); strings.Contains(got, "terraform") != repeated {
			t.Errorf("at %d columns: %q", width, got)
		}
	}
}

func TestTheQuestionOfTrustFitsANarrowWindow(t *testing.T) {
	theme, _ := render.NewTheme("", true)
	for _, line := range describeFolder("/a", trust.Verdict{Changes: []string{"b"}})(theme, 20) {
		if ansi.StringWidth(line) > 20 {
			t.Errorf("%q would be cut short", line)
		}
	}
}

func TestAnAgentIsListedWithTheToolsThatItGets(t *testing.T) {
	for want, only := range map[string][]string{"all": nil, "read_file, glob": {"read_file", "glob", "read_file", policy.MemoryTool}, "none": {policy.AskTool}} {
		if got := toolsOf(only); got != want {
			t.Errorf("%q: got %q, want %q", only, got, want)
		}
	}
}

func TestRewindOffersTheWholePrompt(t *testing.T) {
	dropped := []chat.Message{{Role: chat.User, Text: "a long prompt"}, {Role: chat.User, Text: "a later one"}}
	for subject, want := range map[string]string{"a lo": "a long prompt", "/custom": "/custom"} {
		if got := wholePrompt(subject, dropped); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestLongOptionsCanBeRead(t *testing.T) {
	theme, _ := render.NewTheme("", true)
	var inquiry session.Inquiry
	if err := json.Unmarshal([]byte(`{"options": [{"label": "One", "description": "It is the slower of the two, but safe"}]}`), &inquiry); err != nil {
		t.Fatal(err)
	}
	for width, repeated := range map[int]bool{40: true, 76: false} {
		if got := strings.Join(describeInquiry(inquiry)(theme, width), "\n"); strings.Contains(got, "safe") != repeated {
			t.Errorf("at %d columns: %q", width, got)
		}
	}
}

func TestTheEditorIsNotTheSandboxs(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("programs need an extension here")
	}
	inside, outside := sampleProject(t, map[string]string{"planted": ""}), sampleProject(t, map[string]string{"mine": ""})
	if err := os.Symlink(filepath.Join(inside, "planted"), filepath.Join(outside, "linked")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", inside+":"+outside)
	e := editor{writable: []string{inside}, env: []string{"PATH=" + os.Getenv("PATH")}}
	for command, allowed := range map[string]bool{"mine --wait": true, outside + "/mine": true,
		"planted": false, "./planted": false, inside + "/planted": false, outside + "/linked": false, "linked": false,
		"mine " + inside + "/planted": false} {
		if _, err := e.resolve(command); (err == nil) != allowed {
			t.Errorf("%s: got %v", command, err)
		}
	}
	if got := e.environ(); !slices.Equal(got, []string{"PATH=" + outside}) {
		t.Errorf("the editor would run with %q", got)
	}
}

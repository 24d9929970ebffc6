package wrap

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"iflow/internal/host/config"
	"iflow/internal/host/project/state"
	"iflow/internal/host/wrap/inference"
)

const least = "version = 1\n[[vendor]]\napi = 'openai'\n"

// own loads a description of the user's.
func own(t *testing.T, name, text string) (*Agent, error) {
	dir := state.Dir(t.TempDir())
	if err := errors.Join(os.Mkdir(Folder(dir), 0o700), os.WriteFile(filepath.Join(Folder(dir), name+extension), []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
	return Load(dir, name)
}

func builtInAgent(t testing.TB, name string) *Agent {
	a, err := Load(state.Dir(t.TempDir()), name)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestTheUsersDescriptionReplacesOurs(t *testing.T) {
	if a, err := own(t, "claude", "\ufeff"+strings.ReplaceAll(least, "\n", "\r\n")); err != nil || a.Program != "claude" || a.Args != nil {
		t.Errorf("got %+v, %v", a, err)
	}
	if _, err := Load(state.Dir(t.TempDir()), "../agents/claude"); !errors.Is(err, ErrUnknown) {
		t.Errorf("got %v", err)
	}
}

func TestBadDescriptions(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     `"version = 1"`,
		"version = 2\nnew = 1":                 "update iflow",
		"version = 1\nargs = [":                "line 2",
		"version = 1\nargs = 'a b'":            "line 2, column 8: args: expected a list of strings",
		"version = '1'":                        "version: expected a whole number",
		"version = 1\nargs = [1]":              "args: expected a string",
		"version = 1\n[args]":                  "args: expected a string or a list",
		"version = 1\n[[env]]":                 "env: expected a table",
		"version = 1\nvendor = 'openai'":       "vendor: expected tables",
		"version = 1\nwithoutFetching = true":  "withoutFetching: expected a table",
		least + "env = ['A']":                  "env: expected a table",
		least + "env.A = 1":                    "env.A: expected a string",
		"version = 1":                          "no [[vendor]]",
		least + "evn = {}":                     `line 4: there is no key "vendor.evn"`,
		least + "[[vendor]]\napi = 'bedrock'":  "not one of anthropic",
		least + "[[vendor]]\napi = 'openai'":   "another has the api",
		least + "url = 'example.com'":          "not the address",
		least + "url = 'https://example.com'":  "which key goes",
		least + "keyVariables = ['sk-abc']":    "entry 1 is not the name",
		least + "env = {A = '{ulr}'}":          "{ulr} stands for nothing",
		least + "files = {a = '{token}'}":      "{token} stands for nothing",
		least + "files = {'../a' = ''}":        "not a path within",
		"args = ['{url}']\n" + least:           "{url} stands for nothing",
		"forget = ['~/.a']\n" + least:          "not a path within",
		"keep = ['[']\n" + least:               "not a pattern",
		"program = 'npx some-agent'\n" + least: "not the name of one",
	} {
		if _, err := own(t, "mine", text); !errors.Is(err, config.ErrInvalid) || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "mine.toml") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func FuzzDescription(f *testing.F) {
	for _, name := range Names(state.Dir(f.TempDir())) {
		f.Add(builtInAgent(f, name).Text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		a := &Agent{Name: "mine", Text: text}
		if a.parse() != nil {
			return
		}
		vendors, _ := a.FindVendors(func(string) string { return "https://a.test" })
		for _, file := range a.Launch(Run{Vendors: vendors, Server: &inference.Server{}, Variable: os.Getenv}, "/home", "/work").Files {
			if slices.Contains(strings.Split(file.Name, "/"), "..") || strings.HasPrefix(file.Name, "/") {
				t.Errorf("%q is outside the home folder", file.Name)
			}
		}
	})
}

func TestFindVendors(t *testing.T) {
	for _, c := range []struct{ agent, env, want string }{
		{"claude", "ANTHROPIC_API_KEY=k OPENAI_API_KEY=k", "ANTHROPIC_API_KEY to https://api.anthropic.com;"},
		{"claude", "ANTHROPIC_API_KEY=sk-ant-oat01-a ANTHROPIC_AUTH_TOKEN=k ANTHROPIC_BASE_URL=https://a.test/x", "ANTHROPIC_AUTH_TOKEN to https://a.test/x;"},
		{"claude", "ANTHROPIC_AUTH_TOKEN=sk-ant-oat01-a", "ANTHROPIC_AUTH_TOKEN holds the token of a subscription"},
		{"claude", "CLAUDE_CODE_OAUTH_TOKEN=k", "no key is set"},
		{"codex", "OPENAI_API_KEY=k OPENAI_BASE_URL=a.test", "OPENAI_BASE_URL: not the address"},
		{"aider", "OPENAI_API_KEY=k GEMINI_API_KEY=k", "GEMINI_API_KEY to https://generativelanguage.googleapis.com;OPENAI_API_KEY to https://api.openai.com/v1;"},
	} {
		vendors, err := builtInAgent(t, c.agent).FindVendors(func(name string) string {
			_, rest, _ := strings.Cut(" "+c.env, " "+name+"=")
			value, _, _ := strings.Cut(rest, " ")
			return value
		})
		var got string
		for _, v := range vendors {
			got += v.KeyVariable + " to " + v.URL.String() + ";"
		}
		if err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %s, %v", c.env, got, err)
		}
	}
}

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

var release = map[string]string{
	"go.mod": "module m\ngo 1.26\n",
	"agent/a.go": `package agent
		import "m/internal/chat"
		const Limit = 1
		type Host interface{ Ask(chat.Call) error }
		func New(host Host) *chat.Call { return nil }`,
	"internal/chat/c.go": `package chat
		type Call struct{ ID string; Images []Image; private secret }
		type Image struct{ Data []byte }
		type secret struct{ Key string }
		type Unreachable struct{ Field int }
		func (c *Call) Equal(Call) bool { return true }`,
	"extra/e.go": "package extra",
}

// module writes the release, with pairs of old and new text replaced in its names and files.
func module(t *testing.T, pairs ...string) string {
	dir, change := t.TempDir(), strings.NewReplacer(pairs...)
	for name, text := range release {
		path := filepath.Join(dir, change.Replace(name))
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(change.Replace(text)), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestBreaks(t *testing.T) {
	old := module(t)
	for _, c := range []struct{ from, to, want string }{
		{"Call", "Renamed", ""},
		{"const Limit = 1", "const Limit, Added = 1, 2", ""},
		{"ID string", "ID, Added string", ""},
		{"Field int", "", ""},
		{"Key string", "", ""},

		{"func New", "func Make", "New: removed"},
		{"host Host)", "host Host, more int)", "New: changed"},
		{"Limit = 1", "Limit = 2", "Limit: value changed"},
		{"error }", "error; More() }", "Host.More: added"},
		{"ID string;", "", "chat.Call.ID: removed"},
		{"Data []byte", "Data string", "chat.Image.Data: changed"},
		{"Equal", "Same", "Equal: removed"},
		{"extra/", "internal/extra/", "m/extra: removed"},
	} {
		// The internal package moves in every case.
		list, err := breaks(old, module(t, "internal/chat", "internal/shared/chat", c.from, c.to))
		if got := strings.Join(list, "\n"); err != nil || (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%q to %q: got %q, %v; want %q", c.from, c.to, got, err, c.want)
		}
	}
}

func TestACloneWithoutTheReleaseIsToldWhatToDo(t *testing.T) {
	dir := t.TempDir()
	if err := exec.Command("git", "init", "-q", dir).Run(); err != nil {
		t.Fatal(err)
	}
	if err := check(dir); err == nil || !strings.Contains(err.Error(), "git fetch --unshallow") {
		t.Errorf("got %v", err)
	}
}

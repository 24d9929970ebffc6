//go:build unix

package store

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"iflow/internal/shared/chat"
)

// fixture is a project and its store, side by side in root.
type fixture struct {
	testing.TB
	*Store
	root, dir string
}

func optionsIn(root string) Options {
	return Options{MaxIgnored: 1 << 20, History: filepath.Join(root, "history"), Records: filepath.Join(root, "records"), Folders: []string{filepath.Join(root, "project")}}
}

func newFixture(t testing.TB) *fixture {
	root, err := filepath.EvalSymlinks(t.TempDir())
	f := &fixture{TB: t, Store: New(optionsIn(root)), root: root, dir: filepath.Join(root, "project")}
	f.must(err)
	f.must(os.Mkdir(f.dir, 0o755))
	t.Cleanup(f.scanner.Close)
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) sh(script string) string {
	f.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = f.dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + f.root}
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (f *fixture) fsck() { f.Helper(); f.sh("cd ../history; git fsck --strict; git log --oneline") }

// save takes the kind of checkpoint that precedes a call.
func (f *fixture) save() Checkpoint {
	f.Helper()
	c, err := f.Create(f.Context(), callNote)
	f.must(err)
	return c
}

func (f *fixture) restore(c Checkpoint, scope Scope) *Plan {
	f.Helper()
	plan, err := f.Plan(f.Context(), c, scope)
	f.must(err)
	_, err = f.Restore(f.Context(), plan, Note{})
	f.must(err)
	return plan
}

// dump describes all that is in a folder.
func (f *fixture) dump(dir string) string {
	var b strings.Builder
	f.must(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		f.must(err)
		info, err := entry.Info()
		f.must(err)
		target, _ := os.Readlink(path)
		var content []byte
		if info.Mode().IsRegular() {
			content, err = os.ReadFile(path)
		}
		fmt.Fprintf(&b, "%q %v %q %q\n", path[len(dir):], info.Mode(), target, content)
		return err
	}))
	return b.String()
}

var callNote = Note{Tool: "run_shell_command", Call: &chat.Call{}}

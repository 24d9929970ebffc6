package terminal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"iflow/internal/host/config"
	"iflow/internal/host/task"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
	"iflow/internal/shared/untrusted"
	"iflow/internal/shared/words"
	"iflow/internal/ui/terminal/screen"
)

// editors are the names that preferredEditor may have in place of a command.
var editors = []struct{ name, command string }{
	{"vscode", "code --wait"}, {"vscodium", "codium --wait"}, {"cursor", "cursor --wait"}, {"windsurf", "windsurf --wait"},
	{"zed", "zed --wait"}, {"vim", "vim"}, {"neovim", "nvim"}, {"emacs", "emacs"}, {"helix", "hx"}, {"nano", "nano"},
}

// editor is the person's editor. It runs on the host, so neither it nor the file
// that it gets may lie where the sandbox can write.
type editor struct {
	command  string
	scratch  string
	writable []string
	env      []string
}

func newEditor(cfg *config.Config, preferred string, box *task.SandboxStatus) *editor {
	e := &editor{command: cmp.Or(preferred, os.Getenv("VISUAL"), os.Getenv("EDITOR"), "vi"), scratch: cfg.Project.Record(""), env: cfg.HostEnv()}
	if box != nil {
		e.writable = append([]string{cfg.State.Sandboxes()}, box.WritableOnHost...)
	}
	for _, dir := range cfg.Reach() {
		if dir != cfg.Home {
			e.writable = append(e.writable, dir)
		}
	}
	return e
}

// environ leaves the sandbox's folders out of PATH. Many editors are scripts, which
// would find their shell and its tools in a project's .venv/bin.
func (e *editor) environ() []string { return untrusted.TrimPath(e.env, e.writable) }

func (e *editor) resolve(command string) ([]string, error) {
	for _, known := range editors {
		if known.name == command {
			command = known.command
		}
	}
	argv, err := words.Split(command, e.env)
	switch {
	case err != nil:
	case len(argv) == 0:
		err = errors.New("it is empty")
	case slices.ContainsFunc(argv, func(word string) bool { return filepath.IsAbs(word) && paths.Touches(word, e.writable) }):
		err = errors.New("the sandbox could have written it")
	case filepath.Base(argv[0]) == argv[0]:
		argv[0], err = untrusted.LookPath(argv[0], e.writable)
	case !filepath.IsAbs(argv[0]):
		err = errors.New("its path must be absolute")
	}
	if err != nil {
		return nil, hint.Errorf("editor %q: %w", command, err).Try("choose another with /editor")
	}
	return argv, nil
}

// Edit implements [screen.Driver].
func (a *app) Edit(ctx context.Context, text string) (string, error) {
	e := a.editor.Load()
	if e == nil {
		return text, nil
	}
	if a.editing.Swap(true) { // the key was pressed twice
		return "", screen.ErrDismissed
	}
	defer a.editing.Store(false)
	argv, err := e.resolve(e.command)
	if err != nil {
		return "", err
	}
	file := filepath.Join(e.scratch, fmt.Sprintf("edit-%d.md", os.Getpid()))
	if err := cmp.Or(os.MkdirAll(e.scratch, 0o700), os.WriteFile(file, []byte(text), 0o600)); err != nil {
		return "", err
	}
	defer os.Remove(file)
	cmd := exec.CommandContext(ctx, argv[0], append(argv[1:], file)...)
	cmd.Dir, cmd.Env = e.scratch, e.environ() // away from the project's .exrc and its like
	if err := a.screen.Lend(cmd); err != nil {
		return "", hint.Errorf("editor %q: %w", e.command, err).Try("nothing was changed; /editor chooses another")
	}
	edited, err := os.ReadFile(file)
	if !strings.HasSuffix(text, "\n") { // most editors add one
		return strings.TrimSuffix(string(edited), "\n"), err
	}
	return string(edited), err
}

func (a *app) chooseEditor(ctx context.Context, command string) (err error) {
	if command == "" {
		var offers []offer[string]
		for _, known := range editors {
			if _, err := a.editor.Load().resolve(known.name); err == nil {
				offers = append(offers, choice(known.name, known.name, ""))
			}
		}
		offers = append(offers, choice("", "As VISUAL or EDITOR says", ""))
		if command, err = choose(ctx, a, screen.Question{Title: "Which editor?", Expected: true}, offers...); err != nil {
			return err
		}
	} else if _, err := a.editor.Load().resolve(command); err != nil {
		return err
	}
	a.ui.Editor = command
	return a.keep("preferredEditor", command)
}

package terminal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"iflow/internal/config"
	"iflow/internal/paths"
	"iflow/internal/sandbox"
	"iflow/internal/ui/terminal/screen"
	"iflow/internal/untrusted"
	"iflow/internal/words"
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

func newEditor(cfg *config.Config, box *sandbox.Box) *editor {
	e := &editor{command: cmp.Or(cfg.UI.Editor, os.Getenv("VISUAL"), os.Getenv("EDITOR"), "vi"), scratch: cfg.State.Project(cfg.Dir), env: cfg.HostEnv()}
	for _, known := range editors {
		if known.name == e.command {
			e.command = known.command
		}
	}
	if box != nil && box.Gate() != nil {
		e.writable = []string{cfg.State.Sandboxes()}
		for _, mount := range box.Plan().View.Mounts {
			if mount.Writable() && filepath.IsAbs(mount.Source) {
				e.writable = append(e.writable, mount.Source)
			}
		}
	}
	if cfg.Dir != cfg.Home {
		e.writable = append(e.writable, cfg.Dir)
	}
	return e
}

func (e *editor) resolve(command string) ([]string, error) {
	argv, err := words.Split(command, e.env)
	switch {
	case err != nil:
	case len(argv) == 0:
		err = errors.New("it is empty")
	case filepath.Base(argv[0]) == argv[0]:
		argv[0], err = untrusted.LookPath(argv[0], e.writable)
	case !filepath.IsAbs(argv[0]) || paths.WithinAny(argv[0], e.writable) || paths.WithinAny(paths.Real(argv[0]), e.writable):
		err = errors.New("the sandbox could have written it")
	}
	if err != nil {
		return nil, fmt.Errorf("editor %q: %w\nhint: choose another with /editor", command, err)
	}
	return argv, nil
}

// Edit implements [screen.Driver].
func (a *app) Edit(ctx context.Context, text string) (string, error) {
	e := a.editor.Load()
	if e == nil {
		return text, nil
	}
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
	cmd.Dir, cmd.Env = e.scratch, e.env // away from the project's .exrc and its like
	a.editing.Store(true)
	defer a.editing.Store(false)
	if err := a.screen.Lend(cmd); err != nil {
		return "", fmt.Errorf("editor %q: %w\nhint: nothing was changed; /editor chooses another", e.command, err)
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
			if _, err := a.editor.Load().resolve(known.command); err == nil {
				offers = append(offers, choice(known.name, known.name, ""))
			}
		}
		offers = append(offers, choice("", "As VISUAL or EDITOR says", ""))
		if command, err = choose(ctx, a, screen.Question{Title: "Which editor?", Expected: true}, offers...); err != nil {
			return err
		}
	}
	a.cfg.UI.Editor = command
	return a.keep("preferredEditor", command)
}

// Package tempproject is a freshly built iflow and a project folder for it to work
// in, with the user's own settings. The demo and the evaluation share it.
package tempproject

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/rogpeppe/go-internal/txtar"

	"iflow/internal/host/config"
)

// Project must be removed by whoever made it.
type Project struct {
	Dir    string
	Config *config.Config

	root, iflow string
}

// New builds iflow in the empty folder root, and makes a project beside it. It
// takes root over, and removes it on failure.
func New(root string) (*Project, error) {
	p := &Project{Dir: filepath.Join(root, "project"), root: root, iflow: filepath.Join(root, "iflow")}
	if runtime.GOOS == "windows" {
		p.iflow += ".exe"
	}
	build := exec.Command("go", "build", "-o", p.iflow, "iflow/cmd/iflow")
	build.Stderr = os.Stderr
	err := errors.Join(build.Run(), os.Mkdir(p.Dir, 0o755))
	if err == nil {
		p.Config, err = config.Load(config.Options{Dir: p.Dir, Environ: os.Environ(), Headless: true})
	}
	if err != nil {
		os.RemoveAll(root)
		return nil, err
	}
	return p, nil
}

// Fill leaves the project holding these files and no others.
func (p *Project) Fill(files []txtar.File) error {
	return errors.Join(os.RemoveAll(p.Dir), os.Mkdir(p.Dir, 0o755), p.Add(files))
}

// Add writes files over whatever the agent left under their names.
func (p *Project) Add(files []txtar.File) error {
	root, err := os.OpenRoot(p.Dir) // so that no link leads out
	if err != nil {
		return err
	}
	defer root.Close()
	for _, f := range files {
		name := filepath.FromSlash(f.Name)
		if err := errors.Join(root.RemoveAll(name), root.MkdirAll(filepath.Dir(name), 0o755), root.WriteFile(name, f.Data, 0o644)); err != nil {
			return err
		}
	}
	return nil
}

// Command prepares iflow to run in the project. When ctx ends, it is interrupted.
func (p *Project) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.iflow, args...)
	cmd.Dir, cmd.Env = p.Dir, append(os.Environ(), "GEMINI_CLI_TRUST_WORKSPACE=true")
	if runtime.GOOS != "windows" { // which cannot send the signal, so there it is killed
		cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	}
	return cmd
}

// Remove deletes the project, and what iflow keeps for it.
func (p *Project) Remove() {
	state, dir := p.Config.State, p.Config.Dir
	for _, path := range []string{state.Sandbox(dir), state.Project(dir), state.History(dir), p.root} {
		os.RemoveAll(path)
	}
}

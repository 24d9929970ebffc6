// Demo builds iflow and has it repair a small broken project, in the best sandbox
// at hand. It uses your model if one is configured, and otherwise a scripted one.
//
//	go run ./hack/demo
package main

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/rogpeppe/go-internal/txtar"

	"iflow/hack/sample"
	"iflow/hack/scripted"
	"iflow/internal/config"
)

func main() {
	if err := demo(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func demo() error {
	dir, err := os.MkdirTemp("", "iflow-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	name := "iflow"
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	iflow, project := filepath.Join(dir, name), filepath.Join(dir, "stats")

	fmt.Println("Building iflow.")
	if err := show(exec.Command("go", "build", "-o", iflow, "iflow/cmd/iflow")); err != nil {
		return err
	}
	if err := errors.Join(os.Mkdir(project, 0o755), txtar.Write(sample.Files(), project)); err != nil {
		return err
	}
	cfg, err := config.Load(config.Options{Dir: project, Environ: os.Environ(), Headless: true})
	if err != nil {
		return err
	}
	defer forget(cfg)

	run := exec.Command(iflow, "--yolo", "-p", sample.Prompt)
	run.Dir, run.Env = project, append(os.Environ(), "GEMINI_CLI_TRUST_WORKSPACE=true")
	if endpoint, err := cfg.Endpoint(); err == nil {
		fmt.Printf("Using your model, %s.\n", endpoint.Model)
	} else {
		fmt.Println("No model is configured, so a scripted one plays its part. The sandbox, the tools and the tests are real.")
		server := httptest.NewServer(scripted.New(sample.Repair()...))
		defer server.Close()
		run.Env = append(run.Env, "IFLOW_BASE_URL="+server.URL, "IFLOW_MODEL_NAME="+scripted.Model)
	}
	fmt.Printf("\n$ iflow --yolo -p %q\n", sample.Prompt)
	return show(run)
}

func show(cmd *exec.Cmd) error {
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

// forget removes what iflow keeps for a project, since this one is not coming back.
func forget(cfg *config.Config) {
	os.RemoveAll(cfg.State.Sandbox(cfg.Dir))
	os.RemoveAll(cfg.State.Project(cfg.Dir))
	os.RemoveAll(cfg.State.History(cfg.Dir))
}

package runner

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"iflow/internal/guest/native"
	"iflow/internal/host/program"
	"iflow/internal/host/project/lease"
)

const moment = 50 * time.Millisecond

func shorten(t *testing.T, limit *time.Duration) {
	usual := *limit
	*limit = moment
	t.Cleanup(func() { *limit = usual })
}

// hanging returns a program that never answers.
func hanging(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "engine")
	if err := os.WriteFile(path, []byte("#!/bin/sh\nexec sleep 3600\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantFailure(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %q", err, words)
	}
}

func TestDeliveryEndsThoughThePipesOutliveTheCLI(t *testing.T) {
	cli := exec.CommandContext(t.Context(), hanging(t))
	if err := cli.Start(); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		stdout, _ := io.Pipe()
		_, stdin := io.Pipe()
		s := &Sandbox{plan: &Plan{options: &Options{}}, process: cli.Process, stdin: stdin, stdout: stdout}
		wantFailure(t, s.deliver(t.Context()), "has not taken the guest within 3m")
	})
	wantFailure(t, cli.Wait(), "killed")
}

func TestAnEngineThatHangsIsUnusable(t *testing.T) {
	shorten(t, &answerLimit)
	cli := program.Program{Argv: []string{hanging(t)}}
	check := func(d driver) error {
		return Provider{open: func(context.Context, *Options) (driver, error) { return d, nil }}.Check(t.Context(), Options{})
	}
	wantFailure(t, check(&engine{cli: cli}), "engine has not answered within 50ms")
	wantFailure(t, (&lxc{cli: cli, container: "box"}).check(t.Context()), "engine has not answered within 50ms")

	if err := native.Try(t.Context(), "true", answerTimeout); err != nil {
		t.Skipf("no namespaces can be made here: %v", err)
	}
	wantFailure(t, check(namespaces{self: cli.Argv[0]}), "has not started within 50ms")
}

func TestAServiceThatHangsIsGivenUp(t *testing.T) {
	shorten(t, &answerLimit)
	bin := t.TempDir()
	socket, err := net.Listen("unix", filepath.Join(bin, "s")) // which accepts nobody
	if err == nil {
		defer socket.Close()
		err = errors.Join(os.Symlink(hanging(t), filepath.Join(bin, "docker")), os.Symlink(hanging(t), filepath.Join(bin, "podman")))
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	t.Setenv("DOCKER_HOST", "unix://"+socket.Addr().String())
	t.Setenv("CONTAINER_HOST", "unix://"+socket.Addr().String())
	_, err = openDocker(t.Context(), &Options{Env: os.Environ()})
	wantFailure(t, err, "did not answer within 50ms")
	_, err = openPodman(t.Context(), &Options{Env: os.Environ()})
	wantFailure(t, err, "has not answered within 50ms")
}

func TestACommandThatChangesAnEngineHasADeadline(t *testing.T) {
	shorten(t, &undoLimit)
	engine := hanging(t)
	for _, command := range [][]string{{engine, "volume", "create"}, {engine, "config", "device", "add"}} {
		wantFailure(t, runInTurn(t.Context(), &Options{}, [][]string{command}), "engine has not answered within 50ms")
	}
}

func TestASweepHasATotalLimit(t *testing.T) {
	var warnings []string
	o := &Options{State: t.TempDir(), Warn: func(text string) { warnings = append(warnings, text) }}
	for name, command := range map[string]string{"1": hanging(t), "2": "true", "3": "true"} {
		run, err := lease.Take(o.state().Runs(), name)
		if err == nil {
			err = recordUndo(run.Dir, [][]string{{command}})
		}
		if err != nil {
			t.Fatal(err)
		}
		run.Leave()
	}
	t.Run("an engine that hangs", func(t *testing.T) {
		shorten(t, &undoLimit)
		shorten(t, &sweepLimit)
		if cleared, _ := sweep(t.Context(), o); cleared != 1 || len(warnings) != 1 {
			t.Errorf("it cleared %d, and warned %q", cleared, warnings)
		}
	})
	if cleared, live := sweep(t.Context(), o); cleared != 2 || live != 0 || len(warnings) != 1 {
		t.Errorf("the next sweep cleared %d, found %d live, and warned %q", cleared, live, warnings)
	}
}

//go:build linux

// Bench times iflow beside Codex, Gemini CLI and Qwen Code, against one scripted
// model, and prints the tables of docs/performance.md.
//
//	go run ./hack/bench -peers DIR
//
// It runs in a network namespace that has only a loopback, so that no agent can
// call home. Docker and Podman are timed if IFLOW_TEST_IMAGE names an image that
// they have.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"iflow/internal/guest/native"
)

// scratchVariable hands the scratch folder to the process in the namespace.
const scratchVariable = "IFLOW_BENCH_SCRATCH"

func main() {
	b := bench{scratch: os.Getenv(scratchVariable)}
	flag.StringVar(&b.peers, "peers", "", "The `folder` that npm installed the peers in. Without it, iflow runs alone.")
	flag.IntVar(&b.rounds, "rounds", 9, "How often each is timed.")
	flag.IntVar(&b.long, "long", 2000, "The `calls` in the long conversation.")
	flag.IntVar(&b.copies, "copies", 10, "How `many` copies of the large project make the huge one.")
	flag.BoolVar(&b.staged, "staged", false, "Time a staged workspace against a direct one, and nothing else.")
	flag.IntVar(&b.tasks, "tasks", 0, "Run a batch of this `many` tasks, and nothing else.")
	flag.IntVar(&b.parallel, "parallel", 50, "How `many` of them run at once.")
	flag.StringVar(&b.taskProject, "project", "", "The `folder` that they copy. Without it, one of 200 files is made.")
	flag.Parse()

	var err error
	if b.scratch == "" {
		err = isolate()
	} else if err = native.StartLoopback(); err == nil {
		err = b.run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// isolate builds iflow as it is released, and runs this program again without a network.
func isolate() error {
	scratch, err := os.MkdirTemp("", "iflow-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	for program, name := range map[string]string{"iflow": "iflow", "iflow-guest": "iflow-guest-linux-" + runtime.GOARCH} {
		build := exec.Command("go", "build", "-trimpath", "-buildvcs=true", "-ldflags=-s -w", "-o", filepath.Join(scratch, name), "iflow/cmd/"+program)
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		if err := build.Run(); err != nil {
			return err
		}
	}
	self := exec.Command("/proc/self/exe", os.Args[1:]...)
	self.Env, self.Stdout, self.Stderr = append(os.Environ(), scratchVariable+"="+scratch), os.Stdout, os.Stderr
	self.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET}
	if err = self.Run(); errors.Is(err, unix.EPERM) {
		return fmt.Errorf("%w\nhint: a network namespace needs root; or run this under unshare --map-root-user", err)
	}
	return err
}

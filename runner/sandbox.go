package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"iflow/internal/guest/native"
	"iflow/internal/host/program"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/outflow"
)

// exitGrace is how long a sandbox has to end by itself once its link is closed.
const exitGrace = 10 * time.Second

// launch is a plan, rendered for its provider.
type launch struct {
	// files are written into the run's folder first, and then before is run.
	files  map[string][]byte
	before [][]string
	// hint is what to try if that fails.
	hint string
	// create follows those, and makes what argv needs.
	create func(context.Context) error
	// explain is set if argv is a receiver on another machine, which waits for the guest.
	// It adds the remedy to the failure of that.
	explain func(error) error
	// argv runs the guest, with the link on its stdin and stdout.
	argv, env []string
	attr      *syscall.SysProcAttr
	// undo removes whatever was started. It may run twice, or when nothing was.
	undo [][]string
}

// checkLength refuses a command line that the system would, in words of its own.
func checkLength(argv []string, goos string) error {
	const windowsLimit = 32767
	if length := len(strings.Join(argv, `" "`)); goos == "windows" && length > windowsLimit {
		return hint.Errorf("its %d arguments, most of them for mounts, are more than a command line can hold on Windows", len(argv)).
			Try("name the folders that hold secrets in tools.sandboxHiddenPaths, so that each takes one mount, or run iflow in WSL 2")
	}
	return nil
}

// Sandbox is a running sandbox. Reading and writing talk to its guest.
type Sandbox struct {
	plan      *Plan
	process   *os.Process
	stdin     io.WriteCloser
	stdout    io.ReadCloser
	complaint program.Tail

	exited  chan struct{}
	status  int
	closing sync.Once
}

// Start starts the sandbox. The caller must close it.
func (p *Plan) Start(ctx context.Context) (*Sandbox, error) {
	s := &Sandbox{plan: p, exited: make(chan struct{})}
	err := p.setUp(ctx)
	if err == nil {
		err = s.spawn()
	}
	if err != nil {
		undo(ctx, p.options, p.launch.undo)
	} else if p.launch.explain != nil {
		if err = s.deliver(ctx); err != nil {
			s.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.Provider.Name, err)
	}
	return s, nil
}

func (p *Plan) setUp(ctx context.Context) error {
	for name, content := range p.launch.files {
		if err := os.WriteFile(filepath.Join(p.scratch(), name), content, 0o644); err != nil {
			return err
		}
	}
	if err := recordUndo(p.lease.Dir, p.launch.undo); err != nil {
		return err
	}
	err := runInTurn(ctx, p.options, p.launch.before)
	if err != nil && p.launch.hint != "" {
		err = hint.Errorf("%w", err).Try("%s", p.launch.hint)
	}
	if err == nil && p.launch.create != nil {
		err = p.launch.create(ctx)
	}
	return err
}

func (s *Sandbox) spawn() (err error) {
	l := s.plan.launch
	cmd := exec.Command(l.argv[0], l.argv[1:]...)
	cmd.Env, cmd.Stderr, cmd.SysProcAttr = append([]string{}, l.env...), &s.complaint, detach(l.attr)

	// Wait would close a StdoutPipe before its last bytes were read.
	stdout, childStdout, err := os.Pipe()
	if err != nil {
		return err
	}
	defer childStdout.Close()
	s.stdout, cmd.Stdout = stdout, childStdout
	var wait func() error
	if s.stdin, err = cmd.StdinPipe(); err == nil {
		wait, err = outflow.Start(cmd)
	}
	if err != nil {
		stdout.Close()
		if l.attr != nil {
			err = native.Refused(err)
		}
		return err
	}
	s.process = cmd.Process
	go func() {
		_ = wait() // the state tells all
		s.status = cmd.ProcessState.ExitCode()
		close(s.exited)
	}()
	return nil
}

func (s *Sandbox) Read(p []byte) (int, error)  { return s.stdout.Read(p) }
func (s *Sandbox) Write(p []byte) (int, error) { return s.stdin.Write(p) }

// Close ends the sandbox and all that runs in it, and returns when they have
// gone. A second call is harmless.
func (s *Sandbox) Close() error {
	s.closing.Do(func() {
		s.stdin.Close()
		select {
		case <-s.exited:
		case <-time.After(exitGrace):
			_ = s.process.Kill()
			<-s.exited
		}
		if s.status != 0 || !s.plan.Provider.CleansUp {
			undo(context.Background(), s.plan.options, s.plan.launch.undo)
		}
		s.stdout.Close()
	})
	return nil
}

// Complaint returns the last lines that the engine or the guest wrote to stderr.
// They are untrusted.
func (s *Sandbox) Complaint() string { return s.complaint.Lines(12) }

// Failure closes a sandbox that has stopped answering, and says why it did.
func (s *Sandbox) Failure() error {
	const killed = 128 + 9
	s.Close()
	switch complaint := s.Complaint(); {
	case s.status == killed && s.plan.Memory != "":
		return hint.Errorf("it was killed, as happens at its memory limit of %s", s.plan.Memory).Try("raise --memory in SANDBOX_FLAGS")
	case s.status == killed || s.status < 0:
		return errors.New("it was killed, by someone or for lack of memory")
	case complaint != "":
		return errors.New(complaint)
	case s.status == 0: // kubectl and ssh end so when the other machine goes
		return errors.New("the connection to it has closed")
	}
	return fmt.Errorf("it exited with status %d", s.status)
}

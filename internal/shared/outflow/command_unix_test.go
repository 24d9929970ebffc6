//go:build unix

package outflow

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// slow tells the command that its first write has come, and then outlasts the wait for output.
type slow struct {
	got     strings.Builder
	command io.Closer
}

func (s *slow) Write(p []byte) (int, error) {
	if s.got.Len() == 0 {
		s.command.Close()
		time.Sleep(2 * linger)
	}
	return s.got.Write(p)
}

func TestASlowWriterLosesNothing(t *testing.T) {
	for name, script := range map[string]string{
		"alone":           "echo first; cat; echo last",
		"beside a daemon": "cat <&3 & echo first; cat; echo last",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := exec.Command("sh", "-c", script)
			stdin, errIn := cmd.StdinPipe()
			daemons, untilTheEnd, errPipe := os.Pipe()
			if err := errors.Join(errIn, errPipe); err != nil {
				t.Fatal(err)
			}
			defer daemons.Close()
			defer untilTheEnd.Close()
			out := &slow{command: stdin}
			cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = out, io.Discard, []*os.File{daemons}
			if err := Run(cmd); err != nil || out.got.String() != "first\nlast\n" {
				t.Errorf("got %q, %v", &out.got, err)
			}
		})
	}
}

func TestRunReportsWhatHasFailed(t *testing.T) {
	closed, refusing := io.Pipe()
	closed.Close()
	for want, cmd := range map[string]*exec.Cmd{
		"closed pipe":   exec.Command("echo", "unheard"),
		"exit status 3": exec.Command("sh", "-c", "exit 3"),
		"no such file":  exec.Command("/no/such"),
	} {
		cmd.Stdout = refusing
		if err := Run(cmd); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOneWriterGetsBothStreamsInOrder(t *testing.T) {
	var out strings.Builder
	cmd := exec.Command("sh", "-c", "for n in $(seq 500); do echo out; echo err >&2; done")
	cmd.Stdout, cmd.Stderr = &out, &out
	if err := Run(cmd); err != nil || out.String() != strings.Repeat("out\nerr\n", 500) {
		t.Errorf("got %.80q, %v", &out, err)
	}
}

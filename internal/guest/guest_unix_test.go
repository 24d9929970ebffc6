//go:build unix

package guest

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"iflow/hack/scratch"
	"iflow/internal/shared/link"
)

const asGuest = "IFLOW_TEST_AS_GUEST"

func init() { runtime.LockOSThread() }

func TestMain(m *testing.M) {
	if os.Getenv(asGuest) != "" {
		Main(false)
	}
	os.Exit(m.Run())
}

// launch runs the real guest as a child process, unconfined.
func launch(t *testing.T, setup link.Setup) (*link.Guest, error) {
	cmd := exec.Command(must(os.Executable()))
	cmd.Env, cmd.Stderr = []string{asGuest + "=1", "PATH=/usr/bin:/bin", "HOME=" + t.TempDir()}, os.Stderr
	conn := duplex{must(cmd.StdoutPipe()), must(cmd.StdinPipe())}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	setup.Setting.Dir = t.TempDir()
	g, err := link.Connect(t.Context(), conn, setup)
	t.Cleanup(func() {
		if err == nil {
			g.Close()
		}
		if err := cmd.Wait(); err != nil {
			t.Errorf("the guest: %v", err)
		}
	})
	return g, err
}

func sh(script string) link.Command { return link.Command{Argv: []string{"sh", "-c", script}} }

func TestExec(t *testing.T) {
	g := must(launch(t, link.Setup{
		Env:     []string{"GREETING=hello"},
		Files:   []link.File{{Name: "a/b", Content: []byte("content"), Variables: []string{"WHERE"}}},
		Network: new(link.Network),
	}))
	big := strings.Repeat("0123456789abcdef", 1<<18)
	onTerminal := func(command link.Command, stderr bool) link.Command {
		command.Terminal, command.TerminalStderr = &link.Size{Rows: 24, Cols: 80}, stderr
		return command
	}
	for _, test := range []struct {
		name            string
		command         link.Command
		in, out, errout string
		status          int
	}{
		{"pipes and status", sh("cat; echo oops >&2; exit 3"), "input", "input", "oops\n", 3},
		{"much data", sh("cat"), big, big, "", 0},
		{"unread input", sh("true"), big, "", "", 0},
		{"the setup", sh(`echo $GREETING ${https_proxy%:*}; cat "$WHERE"`), "", "hello http://127.0.0.1\ncontent", "", 0},
		{"death by a signal", sh("kill -TERM $$"), "", "", "", 143},
		{"a signal to the guest", sh("kill -TERM $PPID; echo alive"), "", "alive\n", "", 0},
		{"a job left behind", sh("sleep 1000 & echo done"), "", "done\n", "", 0},
		{"no inherited descriptors", sh("for n in 3 4 5 6 7 8 9; do (: <&$n) 2>/dev/null && echo $n; done; true"), "", "", "", 0},
		{"a terminal", onTerminal(sh("stty size; echo oops >&2"), false), "", "24 80\r\n", "oops\n", 0},
		{"stderr on the terminal", onTerminal(sh("echo oops >&2"), true), "", "oops\r\n", "", 0},
		{"no such program", link.Command{Argv: []string{"/no/such"}}, "", "", "iflow: in the sandbox: fork/exec /no/such: no such file or directory\n", 127},
		{"not a program", link.Command{Argv: []string{"/dev/null"}}, "", "", "iflow: in the sandbox: fork/exec /dev/null: permission denied\n", 126},
	} {
		t.Run(test.name, func(t *testing.T) {
			var out, errout strings.Builder
			status, err := g.Exec(t.Context(), test.command, link.Stdio{In: strings.NewReader(test.in), Out: &out, Err: &errout})
			if err != nil || status != test.status || out.String() != test.out || errout.String() != test.errout {
				t.Errorf("got status %d, error %v, stdout %.80q, stderr %q", status, err, &out, &errout)
			}
		})
	}
	if _, err := g.Exec(t.Context(), link.Command{}, link.Stdio{}); err == nil {
		t.Error("an empty command gave no error")
	}
}

type outcome struct {
	status int
	err    error
}

// begin starts a command, and returns once it has printed a line.
func begin(ctx context.Context, g *link.Guest, command link.Command, controls <-chan link.Control) (*bufio.Reader, <-chan outcome) {
	reader, out := io.Pipe()
	ended := make(chan outcome, 1)
	go func() {
		defer out.Close()
		status, err := g.Exec(ctx, command, link.Stdio{Out: out, Controls: controls})
		ended <- outcome{status, err}
	}()
	lines := bufio.NewReader(reader)
	must(lines.ReadString('\n'))
	return lines, ended
}

func TestSignalsAndSizesReachTheCommand(t *testing.T) {
	g := must(launch(t, link.Setup{}))
	command := sh(`trap 'stty size' WINCH; trap 'exit 7' INT; echo ready; while :; do sleep 0.02; done`)
	command.Terminal = &link.Size{Rows: 24, Cols: 80}
	controls := make(chan link.Control)
	lines, ended := begin(t.Context(), g, command, controls)

	controls <- link.Control{Resize: &link.Size{Rows: 50, Cols: 132}}
	if line := must(lines.ReadString('\n')); line != "50 132\r\n" {
		t.Errorf("after a resize: got %q", line)
	}
	controls <- link.Control{Signal: "SIGINT"}
	if got := <-ended; got != (outcome{status: 7}) {
		t.Errorf("after SIGINT: got %+v", got)
	}
}

func TestACommandEndsWithItsCallOrTheLink(t *testing.T) {
	for _, want := range []error{context.Canceled, link.ErrClosed} {
		g := must(launch(t, link.Setup{}))
		// A FIFO reaches its end when the last process that holds it has died.
		path := filepath.Join(t.TempDir(), "fifo")
		if err := syscall.Mkfifo(path, 0o600); err != nil {
			t.Fatal(err)
		}
		held := make(chan *os.File)
		go func() { held <- must(os.Open(path)) }()
		ctx, cancel := context.WithCancel(t.Context())
		_, ended := begin(ctx, g, sh("exec 3>"+path+"; sleep 1000 & echo ready; wait"), nil)

		if errors.Is(want, link.ErrClosed) {
			g.Close()
		} else {
			cancel()
		}
		if got := <-ended; !errors.Is(got.err, want) {
			t.Errorf("got %+v, want %v", got, want)
		}
		fifo := <-held
		must(io.ReadAll(fifo))
		fifo.Close()
		cancel()
	}
}

func TestFilesNeverLandInTheWorkspace(t *testing.T) {
	_, err := launch(t, link.Setup{Env: []string{"HOME="}, Files: []link.File{{Name: "a"}}})
	if err == nil || !strings.Contains(err.Error(), "HOME") {
		t.Fatalf("got %v", err)
	}
}

func TestDialPort(t *testing.T) {
	g := must(launch(t, link.Setup{}))
	if got := exchange(must(g.DialPort(t.Context(), netip.MustParseAddrPort(echoAtEnd(t)).Port())), "hello"); got != "hello" {
		t.Errorf("got %q", got)
	}
	if _, err := g.DialPort(t.Context(), scratch.Port(t)); err == nil || !strings.Contains(err.Error(), "nothing listens") {
		t.Errorf("a closed port: got %v", err)
	}
}

//go:build unix

package tools_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"iflow/internal/shared/chat"
)

const shell = "run_shell_command"

func TestShellResult(t *testing.T) {
	p := newProject(t, files{"sub/f": ""})
	for command, want := range map[string]string{
		"echo 1; echo 2 >&2; printf 3; exit 4": "1\n2\n3\n[exit status 4]",
		"echo $GIVEN $GEMINI_CLI $IFLOW_CLI":   "yes 1 1\n[exit status 0]",
		"cat":                                  "[No output.]\n[exit status 0]",
		"read answer || echo no input":         "no input\n[exit status 0]",
		"kill -KILL $$":                        "[No output.]\n[signal: killed]",
		"sleep 600 & echo left":                "left\n[exit status 0]",
	} {
		p.gives(shell, args{"command": command}, want)
	}
	p.gives(shell, args{"command": "ls", "directory": "sub"}, "f\n[exit status 0]")
	p.fails(shell, args{"command": "ls", "dir_path": "nosuch"}, "nosuch: no such directory")
}

func TestShellGetsOnlyTheGivenEnvironment(t *testing.T) {
	t.Setenv("NOT_GIVEN", "yes")
	newProject(t, nil).gives(shell, args{"command": "echo $GIVEN,$NOT_GIVEN"}, "yes,\n[exit status 0]")
}

func TestShellInit(t *testing.T) {
	dir := plant(t, files{"it's init": "greet() { echo hello; }"})
	p := openProject(t, chat.Setting{Dir: dir, ShellInit: dir + "/it's init"})
	p.gives(shell, args{"command": "greet"}, "hello\n[exit status 0]")
}

func TestShellFallsBackToSh(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	newProject(t, nil).gives(shell, args{"command": "echo $0"}, "/bin/sh\n[exit status 0]")
}

func TestQuickOutputIsNeverLost(t *testing.T) {
	p := newProject(t, nil)
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() {
			for i := range 50 {
				got := p.callWith(t.Context(), shell, args{"command": fmt.Sprintf("echo %d; echo err >&2", i)}).Text
				if want := fmt.Sprintf("%d\nerr\n[exit status 0]", i); got != want {
					t.Errorf("got %q, want %q", got, want)
				}
			}
		})
	}
	callers.Wait()
}

func TestLongOutputKeepsBothEnds(t *testing.T) {
	p := newProject(t, nil)
	text := p.ok(shell, args{"command": "seq 500000"}).Text
	if !strings.HasPrefix(text, "1\n2\n") || !strings.HasSuffix(text, "\n500000\n[exit status 0]") || len(text) > 40_200 {
		t.Errorf("%d bytes: %.50q", len(text), text)
	}
	p.mentions(text, "bytes omitted")
}

// stubborn prints, and then never ends. Its child holds a FIFO open, and so
// shows when it has started and when it has died. Both ignore SIGTERM.
const stubborn = "trap '' TERM; echo so far; sleep 600 >held & wait"

// holder waits until the child of stubborn runs, and returns a function that
// waits until it does no more.
func (p project) holder() (awaitDeath func()) {
	fifo, err := os.Open(p.path("held"))
	must(p, err)
	return func() {
		defer fifo.Close()
		_, err := io.ReadAll(fifo)
		must(p, err)
	}
}

func newStubbornProject(t *testing.T) project {
	t.Parallel()
	p := newProject(t, nil)
	must(t, syscall.Mkfifo(p.path("held"), 0o666))
	return p
}

func TestCancellationKillsTheGroup(t *testing.T) {
	p := newStubbornProject(t)
	ctx, cancel := context.WithCancel(t.Context())
	results := make(chan chat.Result)
	go func() { results <- p.callWith(ctx, shell, args{"command": stubborn}) }()
	awaitDeath := p.holder()
	cancel()
	if result := <-results; result.Failure != chat.Cancelled || !strings.HasPrefix(result.Text, "so far\n") {
		t.Errorf("%+v", result)
	}
	awaitDeath()
}

func TestTimeOutKeepsTheOutputSoFar(t *testing.T) {
	t.Parallel()
	p := newProject(t, nil)
	for timeout := 50; ; timeout *= 4 { // until the machine is quick enough to have printed
		result := p.fails(shell, args{"command": "echo so far; : >printed; sleep 600", "timeout_ms": timeout}, "timed out", "is_background")
		if _, err := os.Stat(p.path("printed")); err == nil {
			p.mentions(result.Text, "so far\n")
			return
		}
	}
}

func TestCloseKillsWhatIsLeft(t *testing.T) {
	for name, call := range map[string]args{
		"background": {"command": stubborn, "is_background": true, "delay_ms": 0},
		"orphan":     {"command": "sleep 600 >held &"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newStubbornProject(t)
			p.ok(shell, call)
			awaitDeath := p.holder()
			p.Close()
			awaitDeath()
			p.fails(shell, args{"command": "true"}, "closed")
		})
	}
}

func TestBackgroundJob(t *testing.T) {
	p := newProject(t, nil)
	p.gives("list_background_processes", nil, "There are no background processes.")
	p.gives(shell, args{"command": "echo early; exit 3", "is_background": true, "delay_ms": 600_000}, "early\n[exit status 3]")

	started := p.ok(shell, args{"command": "seq 5;\nsleep 600", "is_background": "true", "delay_ms": 0}).Text
	pid := regexp.MustCompile(`pid (\d+)`).FindStringSubmatch(started)[1]
	await := func(want string) {
		for p.ok("read_background_output", args{"pid": pid, "lines": 2}).Text != want {
			time.Sleep(time.Millisecond)
		}
	}
	await("[3 earlier lines not shown.]\n4\n5\n[running]")
	p.gives("list_background_processes", nil, pid+" [running] seq 5; sleep 600\n")
	p.ok(shell, args{"command": "kill -TERM -" + pid})
	await("[3 earlier lines not shown.]\n4\n5\n[signal: terminated]")
	p.fails("read_background_output", args{"pid": -1}, "list_background_processes")
}

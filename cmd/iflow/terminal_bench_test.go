//go:build linux

package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"iflow/hack/scripted"
)

// median is in milliseconds.
func median(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2]) / float64(time.Millisecond)
}

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

// emulated is iflow on a terminal within this process, which, unlike tmux, can be
// watched without polling.
type emulated struct {
	*world
	pid      int
	keyboard *os.File
	output   chan []byte
	terminal *vt.Emulator
	leave    func()
}

func (w *world) emulate(args ...string) *emulated {
	cmd := w.command(w.program, args...)
	cmd.Env = append(cmd.Env, "TERM=xterm-256color")
	keyboard, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 120, Rows: 40})
	must(w.t, err)
	e := &emulated{world: w, pid: cmd.Process.Pid, keyboard: keyboard, output: make(chan []byte, 1<<12), terminal: vt.NewEmulator(120, 40)}
	go func() { _, _ = io.Copy(keyboard, e.terminal) }()
	go func() {
		defer close(e.output)
		for buffer := make([]byte, 1<<16); ; {
			n, err := keyboard.Read(buffer)
			if err != nil {
				return
			}
			e.output <- append([]byte(nil), buffer[:n]...)
		}
	}()
	e.leave = func() {
		e.types("\x15/quit\r", "")
		must(w.t, cmd.Wait())
		keyboard.Close()
		e.terminal.InputPipe().(io.Closer).Close()
	}
	return e
}

// types sends keys, and waits until the screen has some text.
func (e *emulated) types(keys, until string) {
	_, err := e.keyboard.WriteString(keys)
	must(e.t, err)
	for !strings.Contains(e.terminal.String(), until) {
		data, open := <-e.output
		if !open {
			e.t.Fatalf("iflow has ended without showing %q:\n%s", until, e.terminal.String())
		}
		_, _ = e.terminal.Write(data) // to memory
	}
}

// cpu returns the time that a process and its descendants have run for.
func (w *world) cpu(pid int) time.Duration {
	var used unix.Timespec
	must(w.t, unix.ClockGettime(int32(^pid<<3|2), &used)) // as clock_getcpuclockid makes it
	total := time.Duration(used.Nano())
	for field := range strings.FieldsSeq(w.host(fmt.Sprintf("pgrep -P %d; true", pid))) {
		child, _ := strconv.Atoi(field)
		total += w.cpu(child)
	}
	return total
}

// BenchmarkTerminalStart times the start, up to a typed word showing in the input.
func BenchmarkTerminalStart(b *testing.B) {
	for _, g := range seated {
		b.Run(g.String(), func(b *testing.B) {
			w := newWorld(b, g)
			w.model()
			var times []time.Duration
			for b.Loop() {
				var e *emulated
				times = append(times, timed(func() {
					e = w.emulate()
					e.types("word", "│ > word")
				}))
				e.types("", g.provider+" sandbox")
				e.leave()
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(times), "ms/start")
		})
	}
}

// talked returns a session at rest that has shown so many messages.
func talked(b *testing.B, messages int) *emulated {
	w := newWorld(b, local)
	var steps []scripted.Step
	for i := range messages/2 - 1 {
		step := scripted.Shell(fmt.Sprint("echo ", i))
		step.Text = fmt.Sprintf("Step **%d** comes next.", i)
		steps = append(steps, step)
	}
	w.model(append(steps, scripted.Say("That is all."))...)
	e := w.emulate("--yolo", "-i", "count")
	b.Cleanup(e.leave)
	e.types("", "That is all.")
	return e
}

// BenchmarkTerminalKeystroke types into a short and a long conversation by turns.
func BenchmarkTerminalKeystroke(b *testing.B) {
	const keys = 50
	sessions := []*emulated{talked(b, 10), talked(b, 1000)}
	var used, waited [2][]time.Duration
	for b.Loop() {
		for i, e := range sessions {
			before := e.cpu(e.pid)
			for n := range keys {
				waited[i] = append(waited[i], timed(func() { e.types("x", "> "+strings.Repeat("x", n+1)) }))
			}
			used[i] = append(used[i], (e.cpu(e.pid)-before)/keys)
			e.types("\x15", "Ask anything")
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(used[0]), "cpu-ms/after-10")
	b.ReportMetric(median(used[1]), "cpu-ms/after-1000")
	b.ReportMetric(median(used[1])/median(used[0]), "x-cpu")
	b.ReportMetric(median(waited[0]), "ms/after-10")
	b.ReportMetric(median(waited[1]), "ms/after-1000")
}

// BenchmarkTerminalIdle measures the host and the guest together, once the
// looking for new ports that follows a command has ended.
func BenchmarkTerminalIdle(b *testing.B) {
	const rest = 10 * time.Second
	e := talked(b, 10)
	time.Sleep(4 * rest)
	before := e.cpu(e.pid)
	for b.Loop() {
		time.Sleep(rest)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*float64(e.cpu(e.pid)-before)/float64(b.Elapsed()), "%core")
}

// Package program runs the host's helper programs, such as an engine's CLI, and
// keeps their own words when they fail.
package program

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"iflow/internal/shared/outflow"
)

// Program is an installed program with the environment to run it in.
type Program struct {
	// Argv is its path and the arguments that come before all others.
	Argv []string
	Env  []string
	// Dir, if set, is where it runs.
	Dir string
}

// With returns the full argument list of one call.
func (p Program) With(args ...string) []string {
	return append(append([]string{}, p.Argv...), args...)
}

// Output returns what the program prints.
func (p Program) Output(ctx context.Context, args ...string) (string, error) {
	var stdout strings.Builder
	err := p.run(ctx, &stdout, io.Discard, args)
	return strings.TrimSpace(stdout.String()), err
}

// Within is [Program.Output] for a program that may never answer.
func (p Program) Within(ctx context.Context, limit time.Duration, args ...string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%s has not answered within %v", filepath.Base(p.Argv[0]), limit))
	defer cancel()
	return p.Output(ctx, args...)
}

// Stream runs the program with what it prints going to out.
func (p Program) Stream(ctx context.Context, out io.Writer, args ...string) error {
	return p.run(ctx, out, io.Discard, args)
}

// Show runs the program with all of its output going to progress.
func (p Program) Show(ctx context.Context, progress io.Writer, args ...string) error {
	shared := &lockedWriter{w: progress}
	return p.run(ctx, shared, shared, args)
}

func (p Program) run(ctx context.Context, stdout, stderr io.Writer, args []string) error {
	argv := p.With(args...)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	var complaint Tail
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = p.Dir, p.Env, stdout, io.MultiWriter(&complaint, stderr)
	if err := outflow.Run(cmd); err != nil {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return fmt.Errorf("%s: %s (%w)", filepath.Base(argv[0]), complaint.Lines(3), err)
	}
	return nil
}

type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(p)
}

// Tail keeps the end of what is written to it. It is safe for concurrent use.
type Tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *Tail) Write(p []byte) (int, error) {
	const size = 8 << 10
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, p[max(0, len(p)-size):]...)
	t.kept = t.kept[max(0, len(t.kept)-size):]
	return len(p), nil
}

// Lines returns at most the last n lines.
func (t *Tail) Lines(n int) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	lines := strings.Split(strings.TrimSpace(string(t.kept)), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}

// Head keeps the start of what is written to it. It is safe for concurrent use.
type Head struct {
	Limit int

	mu   sync.Mutex
	kept []byte
	cut  bool
}

func (h *Head) Write(p []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	room := min(len(p), h.Limit-len(h.kept))
	h.kept, h.cut = append(h.kept, p[:room]...), h.cut || room < len(p)
	return len(p), nil
}

// String returns the text as valid UTF-8, with a note if there was more.
func (h *Head) String() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	text := strings.ToValidUTF8(string(h.kept), "\uFFFD")
	if h.cut {
		text += "\n[The rest is cut off.]"
	}
	return text
}

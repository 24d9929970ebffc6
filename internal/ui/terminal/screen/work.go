package screen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"iflow/internal/shared/plain"
	"iflow/internal/ui/terminal/render"
)

const (
	frameTime = 80 * time.Millisecond
	spinner   = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
)

// work is the line that the driver is dealing with, and those that wait.
type work struct {
	stop    context.CancelFunc // nil when idle
	began   time.Time
	elapsed time.Duration // as of the last frame
	doing   string
	queue   queue
	ticking bool

	leaving bool
	fatal   error
}

func (w *work) busy() bool { return w.stop != nil }

func (w *work) cancel() {
	if w.busy() {
		w.stop()
		w.doing = "Cancelling"
	}
}

func (w *work) leave() {
	w.leaving = true
	w.cancel()
}

func (w *work) abort(err error) {
	if w.leaving = true; !cancelled(err) {
		w.fatal = err
	}
}

func cancelled(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, ErrDismissed)
}

// begin runs a job as the work in hand.
func (m *model) begin(doing string, job func(context.Context) error, failed func(error)) {
	ctx, stop := context.WithCancel(m.ctx)
	m.steering.heeded.Store(false)
	m.work.stop, m.work.began, m.work.elapsed, m.work.doing = stop, time.Now(), 0, doing
	m.do(func() tea.Msg {
		defer stop()
		err := job(ctx)
		return change(func(m *model) {
			m.work.stop = nil
			if m.talk.finish(); err != nil {
				failed(err)
			}
		})
	})
}

// beside runs a job that does not wait its turn.
func (m *model) beside(job func(context.Context) error, succeeded func()) {
	m.do(func() tea.Msg {
		err := job(m.ctx)
		return change(func(m *model) {
			if err == nil {
				succeeded()
			} else if !cancelled(err) {
				m.talk.print(Failure(err))
			}
		})
	})
}

// submit takes a line in. During work, a prompt steers that unless it is meant for afterwards.
func (m *model) submit(line string, afterwards bool) {
	switch {
	case strings.TrimSpace(line) == "":
	case m.work.busy() && m.driver.Urgent(line):
		m.talk.print(entered(line))
		m.beside(func(ctx context.Context) error { return m.driver.Submit(ctx, line) }, func() {})
	case m.work.busy() && !afterwards && m.driver.Steers(line):
		m.work.queue = append(m.work.queue, queued{line, true})
	default:
		m.work.queue, m.attentive = append(m.work.queue, queued{line, false}), !m.work.busy()
	}
}

// advance takes up the next line, if it is its turn.
func (m *model) advance() {
	if m.work.busy() || m.work.leaving || len(m.work.queue) == 0 {
		return
	}
	line := m.work.queue.next(m.steering.heeded.Load())
	m.talk.open(line)
	m.begin("", func(ctx context.Context) error { return m.driver.Submit(ctx, line) }, func(err error) {
		switch {
		case m.work.leaving:
		case cancelled(err):
			m.talk.print(Note("Cancelled."))
		default:
			m.talk.print(Failure(err))
		}
		m.giveBack(m.work.queue.takeAll()...) // they were written for another outcome
	})
}

// giveBack returns lines to the input, and names those that have no place there.
func (m *model) giveBack(lines ...string) {
	for _, line := range m.composer.takeBack(lines) {
		m.talk.print(Note("Not sent: " + line))
	}
}

// animate keeps frames coming while something moves, and at no other time.
func (m *model) animate() {
	if m.work.ticking || !m.work.busy() || m.questions.current() != nil || m.pane != nil {
		return
	}
	m.work.ticking = true
	m.after(frameTime, func(m *model) {
		m.work.ticking, m.work.elapsed = false, time.Since(m.work.began)
		m.talk.refresh(m.theme, m.width)
	})
}

func (w *work) view(t *render.Theme, doing string, width int) (lines []string) {
	if !w.busy() {
		return nil
	}
	doing = plain.Line(cmp.Or(w.doing, doing, "Working"), max(width-26, 10))
	status := doing + ". Esc cancels."
	if frames := []rune(spinner); !t.Spoken {
		status = t.Accent.Render(string(frames[int(w.elapsed/frameTime)%len(frames)])+" "+doing) +
			t.Muted.Render(fmt.Sprintf("  %s · Esc cancels", w.elapsed.Truncate(time.Second)))
	}
	lines = []string{"", status}
	for _, line := range render.Tail(w.queue.lines(true), 3) {
		lines = append(lines, t.Muted.Render("  before the next call: "+plain.Line(line, width-24)))
	}
	for _, line := range render.Tail(w.queue.lines(false), 3) {
		lines = append(lines, t.Muted.Render("  queued: "+plain.Line(line, width-10)))
	}
	return lines
}

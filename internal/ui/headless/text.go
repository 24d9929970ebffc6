package headless

import (
	"fmt"
	"strings"

	"iflow/internal/host/session"
	"iflow/internal/host/task"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/plain"
)

const progressWidth = 160

// text streams the model's words to stdout, and a line for each call to stderr.
type text struct {
	out     *output
	midLine bool // stdout does not end in a newline
}

func (t *text) emit(event session.Event) {
	switch e := event.(type) {
	case session.Said:
		if s := plain.Text(e.Text); s != "" {
			t.out.print(s)
			t.midLine = !strings.HasSuffix(s, "\n")
		}
	case session.ToolStarted:
		t.endLine()
		t.progress("> " + e.Call.Name + " " + e.Subject)
	case session.ToolFinished:
		// A denial has had its notice.
		if f := e.Result.Failure; f != "" && f != chat.Denied {
			t.progress("! " + e.Call.Name + ": " + e.Result.Text)
		}
	case session.Compressed:
		t.progress(fmt.Sprintf("compressed the history from about %d tokens to %d", e.Before, e.After))
	case session.Notice:
		// The answer may go on, so the line is broken on stderr only.
		if t.midLine {
			t.out.note("")
		}
	}
}

func (t *text) finish(task.Outcome, *Failure) { t.endLine() }

func (t *text) progress(line string) { t.out.note(plain.Line(line, progressWidth)) }

func (t *text) endLine() {
	if t.midLine {
		t.out.print("\n")
		t.midLine = false
	}
}

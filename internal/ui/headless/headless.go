// Package headless prints a session for a reader that cannot answer: a pipe, a
// script or a log. Only the answer goes to stdout, in one of three formats.
package headless

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"iflow/internal/host/session"
	"iflow/internal/host/task"
	"iflow/internal/shared/chat"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/plain"
)

// Format is the form of stdout.
type Format int

// The formats.
const (
	Text       Format = iota // the model's words, as they arrive
	JSON                     // one object, at the end
	StreamJSON               // an object a line, for each event
)

var formatNames = []string{Text: "text", JSON: "json", StreamJSON: "stream-json"}

// ParseFormat returns the format that --output-format calls name.
func ParseFormat(name string) (Format, error) {
	i := slices.Index(formatNames, name)
	if i < 0 {
		return Text, hint.Errorf("output format %q: there is no such format", name).Try("use one of %s", strings.Join(formatNames, ", "))
	}
	return Format(i), nil
}

// Failure is why a run did not succeed.
type Failure struct {
	Type    string `json:"type"`
	Message string `json:"message"`
	// Code is the exit status.
	Code int `json:"code,omitempty"`
}

// A renderer writes one format. The failure's text is already safe to show.
type renderer interface {
	emit(session.Event)
	finish(task.Outcome, *Failure)
}

// Printer prints one run. Its methods may be called concurrently.
type Printer struct {
	// Broken, if set, is told when stdout cannot be written.
	Broken func(error)

	mu       sync.Mutex
	out      *output
	renderer renderer
}

// New returns a printer. It writes nothing yet.
func New(format Format, stdout, stderr io.Writer) *Printer {
	out := &output{stdout: stdout, stderr: stderr}
	renderers := []renderer{Text: &text{out: out}, JSON: &document{out: out}, StreamJSON: &stream{out: out}}
	return &Printer{out: out, renderer: renderers[format]}
}

// OnlyValue keeps the model's words off stdout in the text format, which then has only [task.Outcome.Value].
func (p *Printer) OnlyValue() {
	if t, isText := p.renderer.(*text); isText {
		t.quiet = true
	}
}

// Person implements [task.Frontend]: there is nobody to ask.
func (*Printer) Person() task.Person { return nil }

// Show implements [task.Frontend].
func (p *Printer) Show(event session.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.renderer.emit(event)
	switch e := event.(type) {
	case session.Notice:
		p.out.note("iflow: warning: " + plain.Text(e.Text))
	case session.Progress:
		fmt.Fprint(p.out.stderr, e.Text)
	}
	if p.out.err != nil && p.Broken != nil {
		p.Broken(p.out.err)
	}
}

// Warn prints a warning on stderr, and includes it in the JSON formats.
func (p *Printer) Warn(text string) { p.Show(session.Notice{Text: text}) }

// Finish ends the output. The outcome and any failure are printed on stderr in every
// format, and are part of the last object in the JSON formats.
//
// The error says that some of the output could not be written.
func (p *Printer) Finish(outcome task.Outcome, failure *Failure) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if failure != nil {
		failure = &Failure{failure.Type, plain.Text(failure.Message), failure.Code}
	}
	p.renderer.finish(outcome, failure)
	for _, line := range outcome.Lines() {
		p.out.note("iflow: " + plain.Text(line))
	}
	if failure != nil {
		p.out.note("iflow: " + failure.Message)
	}
	if p.out.err != nil {
		return hint.Errorf("standard output: %w", p.out.err).Try("the answer is incomplete; check where the output goes")
	}
	return nil
}

// output is the two streams.
type output struct {
	stdout, stderr io.Writer
	err            error // the first failure to write to stdout
}

func (o *output) print(s string) {
	if o.err == nil {
		_, o.err = io.WriteString(o.stdout, s)
	}
}

func (o *output) note(line string) { fmt.Fprintln(o.stderr, line) }

func printJSON[T any](o *output, value T, indent string) {
	if o.err == nil {
		encoder := json.NewEncoder(o.stdout)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", indent)
		o.err = encoder.Encode(value)
	}
}

const progressWidth = 160

// text streams the model's words to stdout, and a line for each call to stderr.
type text struct {
	out     *output
	quiet   bool
	midLine bool // stdout does not end in a newline
}

func (t *text) emit(event session.Event) {
	switch e := event.(type) {
	case session.Said:
		if s := plain.Text(e.Text); s != "" && !t.quiet {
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
	case session.Subagent:
		if call, ok := e.Event.(session.ToolStarted); ok {
			t.progress("> " + e.Name + ": " + call.Call.Name + " " + call.Subject)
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

func (t *text) finish(outcome task.Outcome, _ *Failure) {
	if t.endLine(); outcome.Value != nil {
		t.out.print(string(value(outcome)) + "\n")
	}
}

// value returns the outcome's, safe to show. Compact JSON has control characters only in its strings.
func value(outcome task.Outcome) json.RawMessage {
	var out []byte
	for _, r := range string(outcome.Value) {
		if char := string(r); plain.Text(char) == char || r > 0xffff {
			out = append(out, char...)
		} else {
			out = fmt.Appendf(out, `\u%04x`, r)
		}
	}
	return out
}

func (t *text) progress(line string) { t.out.note(plain.Line(line, progressWidth)) }

func (t *text) endLine() {
	if t.midLine {
		t.out.print("\n")
		t.midLine = false
	}
}

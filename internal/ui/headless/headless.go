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

	"iflow/internal/host/sandbox"
	"iflow/internal/host/session"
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
	finish(session.Stats, *Failure)
}

// Printer prints one run. Its methods may be called concurrently.
type Printer struct {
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

// Emit prints an event.
func (p *Printer) Emit(event session.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.renderer.emit(event)
	if notice, ok := event.(session.Notice); ok {
		p.out.note("iflow: warning: " + plain.Text(notice.Text))
	}
}

// Warn prints a warning on stderr, and includes it in the JSON formats.
func (p *Printer) Warn(text string) { p.Emit(session.Notice{Text: text}) }

// Report has [Printer.Finish] print what the sandbox has done on stderr, and
// include it in the last object of the JSON formats.
func (p *Printer) Report(report *sandbox.Report) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.out.report = report
}

// Finish ends the output. A failure, if there is one, is printed on stderr in
// every format. If no session began, stats is the zero value.
//
// The error says that some of the output could not be written.
func (p *Printer) Finish(stats session.Stats, failure *Failure) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if failure != nil {
		failure = &Failure{failure.Type, plain.Text(failure.Message), failure.Code}
	}
	p.renderer.finish(stats, failure)
	if p.out.report != nil {
		p.out.note("iflow: " + plain.Text(p.out.report.String()))
	}
	if spending := stats.Spending(); spending != "" {
		p.out.note("iflow: " + spending)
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
	report         *sandbox.Report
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

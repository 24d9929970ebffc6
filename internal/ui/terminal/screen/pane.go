package screen

import (
	"fmt"
	"io"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"

	"iflow/internal/shared/link"
	"iflow/internal/shared/plain"
	"iflow/internal/ui/terminal/render"
)

const (
	paneHistory = 2000
	// paneBacklog is how many pieces of input may wait for a command that does not read.
	paneBacklog = 1024
	// paneRecent is how many of the last bytes are enough to tell which rows are one line.
	paneRecent = 64 << 10
)

// pane is a terminal within the terminal, for a command of the user's. The
// command can draw in it and nowhere else, and of all that it writes only
// characters and their colours reach the real one.
type pane struct {
	*vt.Emulator
	controls chan link.Control
	// recent is the end of what the command has written.
	recent []byte
	wide   wideWrapper
}

// InPane calls run with a pane's size and stdio, and leaves what the pane shows
// in the conversation. It returns that as plain text, with long lines whole.
func (s *Screen) InPane(run func(link.Size, link.Stdio) error) (shown string, err error) {
	p, sized := &pane{controls: make(chan link.Control, 16)}, make(chan link.Size, 1)
	s.send(func(m *model) {
		size := m.paneSize()
		p.open(size)
		m.pane = p
		sized <- size
	})
	var size link.Size
	select {
	case size = <-sized:
	case <-s.ctx.Done():
		return "", s.ctx.Err()
	}
	in := p.input()
	defer in.Close()
	out := writerFunc(func(data []byte) {
		data = slices.Clone(data)
		s.send(func(m *model) {
			if m.pane == p {
				_, _ = p.Write(data) // the next piece may fare better
			}
		})
	})
	err = run(size, link.Stdio{In: in, Out: out, Err: out, Controls: p.controls})
	closed := make(chan []string, 1)
	s.send(func(m *model) {
		lines := p.close()
		m.pane = nil
		m.scrollback.add(func(t *render.Theme, _ int) []string { return quoted(t, lines) })
		closed <- lines
	})
	select {
	case lines := <-closed:
		return p.text(lines), err
	case <-s.ctx.Done():
		return "", err
	}
}

func (m *model) paneSize() link.Size {
	return link.Size{Cols: uint16(max(m.width-4, 2)), Rows: uint16(max(m.height-5, 2))}
}

func (p *pane) open(size link.Size) {
	p.Emulator = vt.NewEmulator(int(size.Cols), int(size.Rows))
	p.wide = wideWrapper{sequences: ansi.NewParser()}
	p.SetScrollbackSize(paneHistory)
	// The emulator trusts the numbers in a sequence: a margin beyond the pane makes
	// it panic, and a count of billions keeps it busy.
	p.limit("LMSTr", p.Height)
	p.limit("@IPXZbs", p.Width)
}

// limit lowers the parameters of some control sequences before the emulator's own
// handlers see them.
func (p *pane) limit(finals string, most func() int) {
	for _, final := range finals {
		p.RegisterCsiHandler(int(final), func(params ansi.Params) (handled bool) {
			for i, param := range params {
				if n := param.Param(0); n < 0 || n > most() {
					params[i] = ansi.Param(most())
				}
			}
			return false
		})
	}
}

// Write loses the rest of the data if the emulator panics, which it does for some
// sequences after a resize. That must not end the conversation.
func (p *pane) Write(data []byte) (n int, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("the terminal emulator: %v", fault)
			_, _ = p.Emulator.Write([]byte{ansi.CAN}) // it only ends the sequence
		}
	}()
	p.recent = append(p.recent[max(0, len(p.recent)-paneRecent):], data...)
	return len(data), p.wide.write(p.Emulator, data)
}

// input returns what the emulator sends to the command. The emulator waits for
// its reader, so that reads always, and drops what the command has no room for.
func (p *pane) input() io.ReadCloser {
	backlog := make(chan []byte, paneBacklog)
	go func() {
		defer close(backlog)
		_, _ = io.Copy(writerFunc(func(data []byte) {
			select {
			case backlog <- slices.Clone(data):
			default:
			}
		}), p.Emulator)
	}()
	reader, writer := io.Pipe()
	go func() {
		defer writer.Close()
		for data := range backlog {
			_, _ = writer.Write(data) // it fails once the command has ended
		}
	}()
	return reader
}

// key passes a key on, and reports false for those that stop the command. Esc
// belongs to a program that has taken the whole pane.
func (p *pane) key(key tea.KeyPressMsg) bool {
	switch name := key.String(); {
	case name == "ctrl+]", name == "esc" && !p.IsAltScreen():
		return false
	case key.Text != "":
		p.SendText(key.Text)
	default:
		p.SendKey(vt.KeyPressEvent{Code: key.Code, Mod: key.Mod & (tea.ModCtrl | tea.ModAlt | tea.ModShift)})
	}
	return true
}

func (p *pane) resize(size link.Size) {
	p.Resize(int(size.Cols), int(size.Rows))
	select {
	case p.controls <- link.Control{Resize: &size}:
	default:
	}
}

// line draws a row without its links and trailing blanks.
func (p *pane) line(cellAt func(x, y int) *uv.Cell, y int) string {
	var line uv.Line
	end := 0
	for x := range p.Width() {
		if cell := cellAt(x, y); cell != nil {
			line = append(line, uv.Cell{Content: plain.Text(cell.Content), Style: cell.Style, Width: cell.Width})
			if strings.TrimSpace(cell.Content) != "" || cell.Style.Bg != nil {
				end = len(line)
			}
		}
	}
	return line[:end].Render()
}

// rows returns the pane down to its last text, and at least so many rows.
func (p *pane) rows(least int) (lines []string) {
	for y := range p.Height() {
		lines = append(lines, p.line(p.CellAt, y))
	}
	for len(lines) > least && ansi.StringWidth(lines[len(lines)-1]) == 0 {
		lines = lines[:len(lines)-1]
	}
	return lines
}

func (p *pane) view(t *render.Theme) (lines []string, cursor *tea.Cursor) {
	at, least, hint := p.CursorPosition(), p.CursorPosition().Y+1, "Keys go to the command. Esc stops it."
	if p.IsAltScreen() {
		least, hint = p.Height(), "Keys go to the command. Ctrl+] stops it."
	}
	if !p.CursorHidden() {
		cursor = tea.NewCursor(at.X+4, at.Y)
	}
	return append(quoted(t, p.rows(least)), "  "+t.Muted.Render(hint)), cursor
}

func (p *pane) close() (lines []string) {
	if p.ScrollbackLen() >= paneHistory {
		lines = []string{"[Earlier lines are left out.]"}
	}
	for y := range p.ScrollbackLen() {
		lines = append(lines, p.line(p.ScrollbackCellAt, y))
	}
	lines = append(lines, p.rows(0)...)
	if pipe, ok := p.InputPipe().(io.Closer); ok { // closing the emulator would race with its reader
		pipe.Close()
	}
	return lines
}

// text joins rows where the command wrote no line break. The emulator does not keep which of them it wrapped.
func (p *pane) text(rows []string) string {
	written := ansi.Strip(string(p.recent))
	var text strings.Builder
	for i, row := range rows {
		row = ansi.Strip(row)
		text.WriteString(row)
		if i == len(rows)-1 {
			break
		}
		blanks, next := strings.Repeat(" ", max(0, p.Width()-ansi.StringWidth(row))), ansi.Strip(rows[i+1])
		switch {
		case next != "" && strings.Contains(written, row+blanks+next):
			text.WriteString(blanks)
		case next != "" && blanks == " " && strings.Contains(written, row+next): // a wide character did not fit
		default:
			text.WriteByte('\n')
		}
	}
	return text.String()
}

// writerFunc is a function that takes all that is written.
type writerFunc func(p []byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

package screen

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"

	"iflow/internal/ui/terminal/render"
)

// keptBlocks is enough to fill a tall window again.
const keptBlocks = 64

// scrollback hands finished blocks to the terminal, in order. It keeps only the
// latest, so a long conversation costs a keystroke nothing.
type scrollback struct {
	profile colorprofile.Profile
	held    bool // until the background is known
	stale   bool // the window needs repainting

	waiting   []render.Block
	lines     []string // laid out, and next to go
	recent    []render.Block
	wipe      wipe
	scheduled bool
}

// wipe is the steps of emptying the window.
type wipe int

const (
	noWipe wipe = iota
	eraseWindow
	redrawFrame
)

// flush is the message that it is the scrollback's turn.
type flush struct{}

func (s *scrollback) add(block render.Block) { s.waiting = append(s.waiting, block) }

func (s *scrollback) idle() bool {
	return len(s.waiting) == 0 && len(s.lines) == 0 && s.wipe == noWipe && !s.scheduled
}

func (s *scrollback) schedule() tea.Cmd {
	if s.held || s.scheduled || s.idle() {
		return nil
	}
	s.scheduled = true
	return func() tea.Msg { return flush{} }
}

func (s *scrollback) clear() { s.waiting, s.lines, s.recent, s.wipe = nil, nil, nil, eraseWindow }

// repaint fills the window with the latest blocks, laid out afresh.
func (s *scrollback) repaint(t *render.Theme, width, height int) {
	var lines []string
	height += len(s.lines)
	for _, block := range slices.Backward(s.recent) {
		if lines = append(block(t, width), lines...); len(lines) >= height {
			break
		}
	}
	s.lines, s.wipe, s.stale = render.Tail(lines, height), eraseWindow, false
}

// printNext turns a flush into Bubble Tea's own message for printing. That can
// insert only as many lines as fit beside the frame, whose height is certain
// only now.
func (m *model) printNext() tea.Msg {
	frame, _ := m.frame()
	return m.scrollback.next(m.theme, m.width, max(m.height-max(len(frame), 1), 1))
}

func (s *scrollback) next(t *render.Theme, width, room int) tea.Msg {
	s.scheduled = false
	switch s.wipe {
	case eraseWindow:
		s.wipe = redrawFrame
		// In two parts, since tmux copies a window that is erased at once to the scrollback.
		return tea.Println(ansi.CursorPosition(2, 1) + ansi.EraseScreenBelow + "\r" + ansi.EraseEntireLine)()
	case redrawFrame:
		s.wipe = noWipe
		return tea.ClearScreen()
	}
	for len(s.lines) < room && len(s.waiting) > 0 {
		s.lines = append(s.lines, s.waiting[0](t, width)...)
		s.recent = append(s.recent[max(0, len(s.recent)+1-keptBlocks):], s.waiting[0])
		s.waiting = s.waiting[1:]
	}
	chunk := s.lines[:min(room, len(s.lines))]
	if s.lines = s.lines[len(chunk):]; len(chunk) == 0 {
		return flush{}
	}
	for i, line := range chunk {
		chunk[i] = render.Fit(line, width)
	}
	// Bubble Tea adapts the colours of the frame only.
	var text strings.Builder
	_, _ = (&colorprofile.Writer{Forward: &text, Profile: s.profile}).WriteString(strings.Join(chunk, "\n")) // to memory
	return tea.Println(text.String() + ansi.ResetStyle)()
}

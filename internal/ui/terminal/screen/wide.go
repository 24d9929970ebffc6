package screen

import (
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/ansi/parser"
	"github.com/charmbracelet/x/vt"

	"iflow/internal/shared/plain"
)

// wideWrapper writes to an emulator, which by itself loses a wide character at the right edge
// of a row. There it has the emulator begin the next row.
type wideWrapper struct {
	// partial is the start of a character whose rest has yet to come.
	partial string
	// sequences follows the emulator's own parser, to tell their contents from text.
	sequences *ansi.Parser
	afterWide bool
}

func (w *wideWrapper) write(to *vt.Emulator, chunk []byte) error {
	whole, partial := plain.WholeRunes(w.partial + string(chunk))
	data := []byte(whole)
	w.partial = partial
	written := 0
	for at := 0; at < len(data); {
		next, width := data[at:at+1], 0
		if w.sequences.State() == parser.GroundState {
			next, width = ansi.FirstGraphemeCluster(data[at:], ansi.GraphemeWidth)
		}
		if width > 1 || width == 1 && w.afterWide {
			_, _ = to.Write(data[written:at]) // it fails only once closed, as the last write then does
			if written, w.afterWide = at, width > 1; lacksRoom(to, width) {
				_, _ = to.WriteString("\r\n")
			}
		}
		for _, b := range next {
			w.sequences.Advance(b)
		}
		at += len(next)
	}
	_, err := to.Write(data[written:])
	return err
}

// lacksRoom reports whether a character would overhang the row, or cover half of a wide one that ends it.
func lacksRoom(e *vt.Emulator, width int) bool {
	at := e.CursorPosition()
	before := e.CellAt(at.X-1, at.Y)
	return at.X == e.Width()-1 && (width > 1 || before != nil && before.Width > 1)
}

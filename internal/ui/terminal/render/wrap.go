package render

import (
	"strings"
	"unicode/utf8"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
)

// closers may not begin a line of Chinese or Japanese.
const closers = "，。、；：！？）」』》】"

// emojiStyle makes the character before it an emoji, of two cells.
const emojiStyle = "\ufe0f"

// wrap breaks text that is already safe, and may be styled, at spaces and between
// wide characters. Unlike Lip Gloss, it keeps a --flag in one piece.
func wrap(styled string, width int) []string {
	w := wrapper{width: max(width, 2)}
	for styled != "" {
		piece, cells := firstPiece(styled)
		styled = styled[len(piece):]
		switch piece {
		case "\n":
			w.endWord()
			w.endLine()
		case " ":
			if w.endWord(); w.lineCells < w.width {
				w.line, w.lineCells = append(w.line, ' '), w.lineCells+1
			}
		default:
			if cells > 1 && !strings.Contains(closers, piece) || w.wordCells+cells > w.width {
				w.endWord()
			}
			w.word, w.wordCells = append(w.word, piece...), w.wordCells+cells
		}
	}
	w.endWord()
	w.endLine()
	return separate(strings.Join(w.lines, "\n"))
}

type wrapper struct {
	width                int
	lines                []string
	line, word           []byte
	lineCells, wordCells int
}

func (w *wrapper) endWord() {
	if w.lineCells > 0 && w.lineCells+w.wordCells > w.width {
		w.endLine()
	}
	w.line, w.lineCells = append(w.line, w.word...), w.lineCells+w.wordCells
	w.word, w.wordCells = w.word[:0], 0
}

func (w *wrapper) endLine() {
	w.lines = append(w.lines, strings.TrimRight(string(w.line), " "))
	w.line, w.lineCells = w.line[:0], 0
}

// firstPiece returns a character or an escape sequence, and the most cells that a
// terminal may give it. Many draw the parts of an emoji side by side; counted as
// one, it would push text out of sight, or into the first column of the next row.
func firstPiece(styled string) (piece string, cells int) {
	piece, cells, _, _ = ansi.DecodeSequence(styled, ansi.NormalState, nil)
	if piece[0] < utf8.RuneSelf {
		return piece, cells
	}
	apart := strings.Count(piece, emojiStyle)
	for _, r := range piece {
		apart += ansi.StringWidthWc(string(r))
	}
	return piece, max(cells, apart)
}

// breakStyled breaks text at the width, and loses no space.
func breakStyled(styled string, width int) []string {
	var b strings.Builder
	for used := 0; styled != ""; {
		piece, cells := firstPiece(styled)
		if piece == "\n" {
			used = 0
		} else if used += cells; used > max(width, 2) && used > cells && cells > 0 {
			used = cells
			b.WriteByte('\n')
		}
		b.WriteString(piece)
		styled = styled[len(piece):]
	}
	return separate(b.String())
}

// Fit cuts a styled line that some terminal would have to wrap.
func Fit(line string, width int) string {
	for used, at, end := 0, 0, 0; at < len(line); {
		piece, cells := firstPiece(line[at:])
		if used += cells; used > width {
			return line[:end] + "…" + ansi.ResetStyle
		}
		if at += len(piece); used < width {
			end = at
		}
	}
	return line
}

// separate splits styled text into lines that each have their own colours.
func separate(styled string) []string {
	if !strings.Contains(styled, "\n") || !strings.Contains(styled, "\x1b") {
		return strings.Split(styled, "\n")
	}
	var b strings.Builder
	w := lipgloss.NewWrapWriter(&b)
	_, _ = w.Write([]byte(styled)) // to memory
	w.Close()
	return strings.Split(b.String(), "\n")
}

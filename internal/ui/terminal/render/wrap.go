package render

import (
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
)

// closers may not begin a line of Chinese or Japanese.
const closers = "，。、；：！？）」』》】"

// Wrap breaks text that is already safe, and may be styled, at spaces and between
// wide characters. Unlike Lip Gloss, it keeps a --flag in one piece.
func Wrap(styled string, width int) []string {
	w := wrapper{width: max(width, 2)}
	for styled != "" {
		piece, cells, n, _ := ansi.DecodeSequence(styled, ansi.NormalState, nil)
		styled = styled[n:]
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

// breakStyled breaks a line at the width, and loses no space.
func breakStyled(line string, width int) []string {
	return separate(ansi.Hardwrap(line, max(width, 2), true))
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

package render

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"iflow/internal/shared/plain"
)

// Block is something to show, which can be laid out again for another width or theme.
type Block func(t *Theme, width int) []string

// Clean removes escape sequences and control characters, and expands tabs.
func Clean(text string) string { return strings.ReplaceAll(plain.Text(text), "\t", "    ") }

// Exact is for text that a person is asked to approve. It removes nothing, and
// spells out each character that would act on the terminal or not be seen.
func Exact(text string) string {
	var b strings.Builder
	for _, r := range strings.ToValidUTF8(text, "\uFFFD") {
		switch {
		case r == '\t':
			b.WriteString("    ")
		case r == '\n' || isVisible(r):
			b.WriteRune(r)
		default:
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

// ExactLine is [Exact] for a name, which must not pass for two.
func ExactLine(text string) string { return strings.ReplaceAll(Exact(text), "\n", `\n`) }

// isVisible is false also for what only looks like a space: to a shell, "a\u00a0#b" has no comment.
func isVisible(r rune) bool {
	const blankBraille = '\u2800'
	return unicode.IsPrint(r) && r != blankBraille &&
		(string(r) == emojiStyle || !unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point))
}

// Text wraps text at spaces, in a style.
func Text(style lipgloss.Style, text string, width int) []string {
	return paint(style, wrap(Clean(strings.TrimRight(text, "\n")), width))
}

// Verbatim breaks text at the width, and keeps all its spaces.
func Verbatim(style lipgloss.Style, text string, width int) []string {
	return paint(style, breakStyled(Clean(strings.TrimRight(text, "\n")), width))
}

func paint(style lipgloss.Style, lines []string) []string {
	for i, line := range lines {
		lines[i] = style.Render(line)
	}
	return lines
}

// Hang puts a mark before the first line, and indents the others as far.
func Hang(mark string, lines []string) []string {
	indented := Indent(strings.Repeat(" ", ansi.StringWidth(mark)), lines)
	if len(lines) > 0 {
		indented[0] = mark + lines[0]
	}
	return indented
}

// Marked is [Text] that hangs from a mark.
func Marked(mark string, style lipgloss.Style, text string, width int) []string {
	return Hang(mark, Text(style, text, width-ansi.StringWidth(mark)))
}

// Indent puts a prefix before each line.
func Indent(prefix string, lines []string) []string {
	indented := make([]string, len(lines))
	for i, line := range lines {
		indented[i] = prefix + line
	}
	return indented
}

// Tail returns at most the last n lines.
func Tail(lines []string, n int) []string { return lines[max(0, len(lines)-max(n, 0)):] }

// Count writes a number with its noun.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Row is a label and its text.
type Row struct{ Label, Text string }

// Rows lines up labels and wraps the text beside them, or in a narrow window, below.
func Rows(t *Theme, rows []Row, width int) (lines []string) {
	column := 0
	for _, row := range rows {
		if w := ansi.StringWidth(Clean(row.Label)) + 2; w <= width/2 {
			column = max(column, w)
		}
	}
	for _, row := range rows {
		label := plain.Line(row.Label, 1<<10)
		if ansi.StringWidth(label)+2 > column {
			lines, label = append(lines, Text(t.Accent, label, width)...), ""
		}
		mark := t.Accent.Render(label) + strings.Repeat(" ", column-ansi.StringWidth(label))
		lines = append(lines, Marked(mark, lipgloss.Style{}, row.Text, width)...)
	}
	return lines
}

// Frame draws a box around lines that are at most width-4 wide, with a title in its top.
func Frame(t *Theme, style lipgloss.Style, title string, lines []string, width int) []string {
	if t.Spoken {
		return append([]string{title}, Indent("  ", lines)...)
	}
	inner := max(width-4, 1)
	if title != "" {
		title = " " + t.Bold.Render(ansi.Truncate(title, inner-2, "…")) + " "
	}
	rule := func(n int) string { return strings.Repeat("─", max(n, 0)) }
	side := style.Render("│")
	framed := []string{style.Render("╭─") + title + style.Render(rule(inner+1-ansi.StringWidth(title))+"╮")}
	for _, line := range lines {
		line = ansi.Truncate(line, inner, "…")
		framed = append(framed, side+" "+line+strings.Repeat(" ", max(0, inner-ansi.StringWidth(line)))+" "+side)
	}
	return append(framed, style.Render("╰"+rule(inner+2)+"╯"))
}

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

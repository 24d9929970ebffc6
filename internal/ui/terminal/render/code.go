package render

import (
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/alecthomas/chroma/v2"
	"github.com/charmbracelet/x/ansi"
)

// maxHighlighted bounds the time that colouring can take.
const maxHighlighted = 64 << 10

// Code highlights text in a language. Long lines are broken, and no space is lost.
func Code(t *Theme, language, text string, width int) (lines []string) {
	text = Clean(strings.TrimSuffix(text, "\n"))
	lexer := lexerFor(language)
	if lexer == nil || len(text) > maxHighlighted {
		return Verbatim(lipgloss.Style{}, text, width)
	}
	tokens, err := chroma.Tokenise(lexer, nil, text)
	if err != nil {
		return Verbatim(lipgloss.Style{}, text, width)
	}
	for _, line := range chroma.SplitTokensIntoLines(tokens) {
		var b strings.Builder
		for _, token := range line {
			b.WriteString(t.styleOf(token.Type).Render(strings.TrimSuffix(token.Value, "\n")))
		}
		lines = append(lines, breakStyled(b.String(), width)...)
	}
	return lines
}

// breakStyled breaks a line so that each part has its own colours.
func breakStyled(line string, width int) []string {
	if ansi.StringWidth(line) <= width {
		return []string{line}
	}
	var b strings.Builder
	w := lipgloss.NewWrapWriter(&b)
	_, _ = w.Write([]byte(ansi.Hardwrap(line, max(width, 2), true))) // to memory
	w.Close()
	return strings.Split(b.String(), "\n")
}

func (t *Theme) styleOf(kind chroma.TokenType) lipgloss.Style {
	switch kind {
	case chroma.Comment:
		return t.Muted
	case chroma.Keyword:
		return t.keyword
	case chroma.String:
		return t.literal
	case chroma.Number:
		return t.number
	case chroma.NameFunction:
		return t.Accent
	case chroma.GenericInserted:
		return t.added
	case chroma.GenericDeleted:
		return t.removed
	}
	return lipgloss.Style{}
}

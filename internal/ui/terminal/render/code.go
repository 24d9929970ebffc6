package render

import (
	"strings"

	"charm.land/lipgloss/v2"
)

// maxHighlighted bounds the time that colouring can take.
const maxHighlighted = 64 << 10

// Code highlights text in a language. Long lines are broken, and no space is lost.
func Code(t *Theme, language, text string, width int) []string {
	return t.code(lipgloss.Style{}, language, text, width)
}

func (t *Theme) code(base lipgloss.Style, language, text string, width int) (lines []string) {
	lexer, known := lexers()[strings.ToLower(language)]
	if !known || len(text) > maxHighlighted {
		return Verbatim(base, text, width)
	}
	var styled strings.Builder
	for kind, token := range lexer().tokens(Clean(strings.TrimSuffix(text, "\n"))) {
		styled.WriteString(strings.Join(paint(t.styleOf(kind).Inherit(base), strings.Split(token, "\n")), "\n"))
	}
	for line := range strings.SplitSeq(styled.String(), "\n") {
		lines = append(lines, breakStyled(line, width)...)
	}
	return lines
}

func (t *Theme) styleOf(k kind) lipgloss.Style {
	switch k {
	case comment:
		return t.Muted
	case keyword:
		return t.keyword
	case literal:
		return t.literal
	case number:
		return t.number
	case symbol:
		return t.Accent
	case added:
		return t.Good
	case removed:
		return t.Bad
	}
	return lipgloss.Style{}
}

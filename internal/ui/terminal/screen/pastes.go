package screen

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"iflow/internal/host/task"
	"iflow/internal/shared/untrusted"
	"iflow/internal/ui/terminal/render"
)

// pastes are the long texts that labels stand for in the input: a label, its text, and so on.
type pastes []string

// fold returns what to put in the input for a text.
func (p *pastes) fold(pasted string) string {
	text := untrusted.Text([]byte(pasted))
	if !task.IsLong(text) {
		return pasted
	}
	size := render.Count(utf8.RuneCountInString(text), "character")
	if lines := strings.Count(strings.TrimSpace(text), "\n") + 1; lines > 1 {
		size = render.Count(lines, "line")
	}
	label := fmt.Sprintf("[Pasted text %d: %s]", len(*p)/2+1, size)
	*p = append(*p, label, text)
	return label
}

// unfold puts the texts in the place of their labels.
func (p pastes) unfold(line string) string { return strings.NewReplacer(p...).Replace(line) }

// labelAtEnd returns the label that a text ends in, if any.
func (p pastes) labelAtEnd(text string) string {
	for i := 0; i < len(p); i += 2 {
		if strings.HasSuffix(text, p[i]) {
			return p[i]
		}
	}
	return ""
}

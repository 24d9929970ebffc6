package editor

import (
	"slices"
	"strings"

	"github.com/coder/acp-go-sdk"

	"iflow/internal/shared/plain"
	"iflow/internal/ui/terminal/render"
)

// defuser keeps a stream of Markdown from showing an image. An editor would fetch
// that unasked, past the gate, from an address that can hold whatever the model has read.
//
// It puts a space into each of the three ways to give an image an address. It does so
// in code too, since editors do not agree on where code ends, and there a space seldom matters.
type defuser struct {
	held string // the end of the last piece, which may begin a character or a tag
	last rune
	// prose is set once the line has more than the marks of lists and quotes.
	prose bool
	// image is set from a "![" on, and label from a "[" that may begin a definition.
	image, label bool
}

// next returns as much of the text so far as can be shown.
func (d *defuser) next(piece string) string {
	text, partial := plain.WholeRunes(d.held + piece)
	text, d.held = plain.Text(text), partial
	var out strings.Builder
	for i, r := range text {
		if r == '<' {
			switch name := strings.ToLower(text[i:min(len(text), i+len("<image"))]); {
			case strings.HasPrefix(name, "<img"), name == "<image":
				out.WriteString("< ")
				d.last, d.prose = ' ', true
				continue
			case slices.Contains([]string{"<", "<i", "<im", "<ima", "<imag"}, name):
				d.held = text[i:] + d.held
				return out.String()
			}
		}
		if d.last == ']' && (r == '(' && d.image || r == ':' && d.label) {
			out.WriteByte(' ')
		}
		d.note(r)
		out.WriteRune(r)
	}
	return out.String()
}

func (d *defuser) note(r rune) {
	if r == '[' && d.last != '\\' {
		d.image, d.label = d.image || d.last == '!', !d.prose
	}
	if r == '\n' && d.last == '\n' { // neither outlasts a paragraph
		d.image, d.label = false, false
	}
	d.last, d.prose = r, r != '\n' && (d.prose || !strings.ContainsRune(" \t>-+*.)0123456789", r))
}

// defuse is a [defuser] for a whole text.
func defuse(text string) string {
	var d defuser
	shown := d.next(text)
	return shown + plain.Text(d.held)
}

// fenced returns a block of code that no line of the text can end.
func fenced(language, text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + language + "\n" + strings.TrimRight(text, "\n") + "\n" + fence
}

// verbatim shows untrusted text as it is.
func verbatim(language, text string) acp.ToolCallContent {
	return acp.ToolContent(acp.TextBlock(fenced(language, plain.Text(text))))
}

// exactly shows what a person is to approve, with nothing invisible.
func exactly(language, text string) acp.ToolCallContent {
	return verbatim(language, render.Exact(text))
}

// listed is [exactly] for names, none of which can pass for two.
func listed(lines ...string) acp.ToolCallContent {
	var escaped []string
	for _, line := range lines {
		escaped = append(escaped, strings.ReplaceAll(line, "\n", `\n`))
	}
	return exactly("", strings.Join(escaped, "\n"))
}

func prose(text string) acp.ToolCallContent { return acp.ToolContent(acp.TextBlock(defuse(text))) }

// title returns one line, which is all that some editors show of a question. So it says if it is cut.
func title(text string) string {
	const maxRunes = 1000
	line := []rune(render.ExactLine(text))
	if len(line) > maxRunes {
		line = append(line[:maxRunes], []rune("… (cut short)")...)
	}
	return defuse(string(line))
}

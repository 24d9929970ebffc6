package render

import (
	"fmt"
	"strings"
	"sync"

	"charm.land/lipgloss/v2"
	"charm.land/lipgloss/v2/table"
	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	gfm "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/parser"
	source "github.com/yuin/goldmark/v2/text"
	"github.com/yuin/goldmark/v2/util"
)

// narrowest is the width at which nested blocks stop being indented, and a
// table's columns stop being lined up.
const narrowest = 8

var markdownParser = sync.OnceValue(func() parser.Parser {
	return parser.New(parser.WithExtensions(extension.NewTableParser(), extension.NewStrikethroughParser()),
		parser.WithInlineParsers(util.Prioritized[parser.InlineParser](loneTilde{}, 0)))
})

// loneTilde keeps a single tilde as text, as in HEAD~1..HEAD~3. To the library it strikes out as two do.
type loneTilde struct{}

func (loneTilde) Trigger() []byte { return []byte{'~'} }

func (loneTilde) Parse(_ ast.Node, block source.Reader, _ parser.Context) ast.Node {
	line, segment := block.PeekLine()
	if len(line) > 1 && line[1] == '~' {
		return nil
	}
	block.Advance(1)
	return ast.NewText(source.NewSingleLineValueFromSegment(segment.WithStop(segment.Start+1), block.Decoder()))
}

// Markdown lays out a document. A link shows where it leads, and HTML shows as it is.
func Markdown(t *Theme, text string, width int) []string {
	d := document{t, []byte(Clean(text))}
	return d.blocks(markdownParser().Parse(d.source), width, true)
}

// Settled returns the length of the start of a growing document that later text
// cannot change: it ends before a new block, outside any fence.
func Settled(text string) (settled int) {
	var fence string
	at, afterBlank := 0, false
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(line)
		if fence == "" && afterBlank && trimmed != "" && line[0] != ' ' && line[0] != '\t' {
			settled = at
		}
		switch {
		case fence != "":
			if strings.HasPrefix(trimmed, fence) && strings.Trim(trimmed, fence[:1]) == "" {
				fence = ""
			}
		case strings.HasPrefix(trimmed, "```"), strings.HasPrefix(trimmed, "~~~"):
			fence = trimmed[:len(trimmed)-len(strings.TrimLeft(trimmed, trimmed[:1]))]
		}
		at, afterBlank = at+len(line), trimmed == ""
	}
	return settled
}

type document struct {
	*Theme
	source []byte
}

func (d document) blocks(parent ast.Node, width int, spaced bool) (lines []string) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		block := d.block(node, width)
		if spaced && len(lines) > 0 && len(block) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, block...)
	}
	return lines
}

func (d document) block(node ast.Node, width int) []string {
	switch n := node.(type) {
	case *ast.Heading:
		return wrap(d.inline(n, d.Accent.Bold(true)), width)
	case *ast.CodeBlock:
		language, _ := n.Language(d.source)
		return Indent("  ", Code(d.Theme, language, n.Value.Str(d.source), width-2))
	case *ast.HTMLBlock:
		return Verbatim(d.Muted, n.Value.Str(d.source), width)
	case *ast.LinkReferenceDefinition: // the link that it serves may have been printed already
		return Text(d.Muted, fmt.Sprintf("[%s]: %s %s", n.Label.Value(d.source), n.Destination.Value(d.source), n.Title.Value(d.source)), width)
	case *ast.Blockquote:
		if width < narrowest {
			return d.blocks(n, width, true)
		}
		return Indent(d.Gutter(), d.blocks(n, width-2, true))
	case *ast.List:
		return d.list(n, width)
	case *ast.ThematicBreak:
		return []string{d.Muted.Render("---")}
	case *gfm.Table:
		return d.table(n, width)
	}
	if !node.HasChildren() {
		return nil
	}
	return wrap(d.inline(node, lipgloss.Style{}), width)
}

func (d document) list(list *ast.List, width int) (lines []string) {
	number := list.Start
	for item := range list.Children() {
		mark := "- "
		if list.IsOrdered() {
			mark = fmt.Sprintf("%d. ", number)
			number++
		}
		if width < narrowest {
			mark = ""
		}
		lines = append(lines, Hang(d.Muted.Render(mark), d.blocks(item, width-len(mark), false))...)
	}
	return lines
}

func (d document) table(node *gfm.Table, width int) (lines []string) {
	cells := func(row ast.Node, style lipgloss.Style) (texts []string) {
		for cell := row.FirstChild(); cell != nil; cell = cell.NextSibling() {
			texts = append(texts, d.inline(cell, style))
		}
		return texts
	}
	var header []string
	var rows [][]string
	for part := range node.Children() {
		if _, isHeader := part.(*gfm.TableHeader); isHeader {
			header = cells(part, d.Bold)
			continue
		}
		for row := part.FirstChild(); row != nil; row = row.NextSibling() {
			rows = append(rows, cells(row, lipgloss.Style{}))
		}
	}
	if d.Spoken || len(header)*narrowest > width {
		for _, row := range append([][]string{header}, rows...) {
			lines = append(lines, wrap(strings.Join(row, " | "), width)...)
		}
		return lines
	}
	grid := table.New().Border(lipgloss.RoundedBorder()).BorderStyle(d.Muted).Headers(header...).Rows(rows...).
		StyleFunc(func(int, int) lipgloss.Style { return lipgloss.NewStyle().Padding(0, 1) })
	if lipgloss.Width(grid.String()) > width {
		grid.Width(width)
	}
	return strings.Split(grid.String(), "\n")
}

func (d document) inline(parent ast.Node, style lipgloss.Style) string {
	var b strings.Builder
	// Each piece is cleaned again, since "&#27;" has become an escape by now.
	write := func(style lipgloss.Style, text string) {
		b.WriteString(style.Render(strings.ReplaceAll(Clean(text), "\n", " ")))
	}
	link := func(node ast.Node, destination string) {
		b.WriteString(d.inline(node, d.Accent.Inherit(style)))
		write(d.Muted, " ("+destination+")")
	}
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch n := node.(type) {
		case *ast.Text:
			if write(style, n.Value.Value(d.source)); n.SoftLineBreak() || n.HardLineBreak() {
				b.WriteByte('\n')
			}
		case *ast.CodeSpan:
			write(d.literal.Inherit(style), n.Value.Value(d.source))
		case *ast.RawHTML:
			write(style, n.Value.Value(d.source))
		case *ast.AutoLink:
			write(d.Accent, n.Destination.Value(d.source))
		case *ast.Link:
			link(n, n.Destination.Value(d.source))
		case *ast.Image:
			link(n, n.Destination.Value(d.source))
		case *ast.Emphasis:
			b.WriteString(d.inline(n, style.Italic(true)))
		case *ast.Strong:
			b.WriteString(d.inline(n, style.Bold(true)))
		case *gfm.Strikethrough:
			b.WriteString(d.inline(n, style.Strikethrough(true)))
		default:
			b.WriteString(d.inline(n, style))
		}
	}
	return b.String()
}
